from django.urls import path

from competition.starter_kits import views

BASELINES_PATH = "competitions/<slug:competition>/manage/baselines/"

urlpatterns = [
    path(BASELINES_PATH, views.list_baselines, name="baselines"),
    path(f"{BASELINES_PATH}train/", views.train_baseline, name="train_baseline"),
    path("competitions/<slug:competition>/data/<slug:subtask>/kit/", views.download_kit, name="starting_kit"),
]
