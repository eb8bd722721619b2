from django.urls import path

from competition.mail import views

urlpatterns = [
    path("competitions/<slug:competition>/manage/outbox/", views.show_outbox, name="outbox"),
    path("competitions/<slug:competition>/manage/outbox/<int:pk>/retry/", views.retry_delivery, name="retry_delivery"),
    path("administration/outbox/", views.show_account_outbox, name="account_outbox"),
]
