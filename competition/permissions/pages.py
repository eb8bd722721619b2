from django.db.models import Q
from django.http import Http404

from competition.models import Admission, Membership, MembersOnly, PageImage, Visibility
from competition.permissions.viewer import AnyUser


def find_page_image(user: AnyUser, name: str) -> PageImage:
    """An image is visible to whoever sees its competition's pages. Images with equal names have equal content."""
    is_open = ~Q(competition__visibility=Visibility.DRAFT)
    is_visible = is_open & ~Q(competition__members_only=MembersOnly.ALL)
    if user.is_authenticated:
        memberships = Membership.objects.filter(user=user.pk, team__admission=Admission.APPROVED)
        is_visible |= is_open & Q(competition__in=memberships.values("competition"))
        is_visible |= Q(competition__organizers=user)
    if image := PageImage.objects.filter(is_visible, name=name).select_related("file").first():
        return image
    raise Http404
