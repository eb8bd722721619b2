from django.db import models

from competition.models.competitions import Competition
from competition.models.files import StoredFile

PAGE_IMAGE_DIRECTORY = "page-images"  # both the URL prefix and the directory in an export


class PageImage(models.Model):
    """An image that the competition's pages or terms show."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="page_images")
    name = models.CharField(max_length=80, db_index=True)  # a hash of the content, and the file extension
    file = models.ForeignKey(StoredFile, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name
