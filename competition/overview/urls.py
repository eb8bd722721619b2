from django.urls import path

from competition.models import PAGE_IMAGE_DIRECTORY
from competition.overview import views

urlpatterns = [
    path("", views.show_home, name="home"),
    path(f"{PAGE_IMAGE_DIRECTORY}/<str:name>", views.serve_page_image, name="page_image"),
    path("competitions/<slug:competition>/", views.show_overview, name="competition"),
    path("competitions/<slug:competition>/pages/<int:pk>/", views.show_overview, name="page"),
    path("competitions/<slug:competition>/terms/", views.show_terms, name="terms"),
    path("competitions/<slug:competition>/logo/", views.serve_logo, name="logo"),
    path("competitions/<slug:competition>/data/", views.show_data, name="data"),
    path("competitions/<slug:competition>/data/<int:pk>/", views.serve_download, name="download"),
    path(
        "competitions/<slug:competition>/data/tracks/<slug:track>.zip",
        views.serve_track_downloads,
        name="track_downloads",
    ),
]
