from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """`is_superuser` marks the site's administrators."""

    may_organize = models.BooleanField(default=False)
    former_emails = models.JSONField(default=list, blank=True)  # kept only to erase them with the account
    deleted_at = models.DateTimeField(null=True, blank=True)


class Token(models.Model):
    """An API token. Only its hash is stored, so a database dump contains no usable credential."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=60)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name


class AdministrationEntry(models.Model):
    """One change to an account by an administrator or operator. It stores no username, so deletion leaves none."""

    actor = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # None for the command line
    account = models.ForeignKey(User, models.CASCADE, related_name="+")
    action = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.account}: {self.action}"
