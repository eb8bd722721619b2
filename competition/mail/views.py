from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from competition.mail import services
from competition.models import Delivery, DeliveryStatus
from competition.permissions.viewer import Viewer
from competition.web.pages import get_signed_in_user, paginate_rows, require_organizer


@require_organizer
def show_outbox(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    context = build_outbox_context(request, services.list_competition_deliveries(viewer))
    return TemplateResponse(request, "mail/outbox.html", context)


@never_cache
@login_required
def show_account_outbox(request: HttpRequest) -> HttpResponse:
    context = build_outbox_context(request, services.list_account_deliveries(get_signed_in_user(request)))
    return TemplateResponse(request, "mail/account_outbox.html", context)


def build_outbox_context(request: HttpRequest, deliveries: QuerySet[Delivery]) -> dict[str, Any]:
    unsent = deliveries.exclude(outcome=DeliveryStatus.SENT)
    page = paginate_rows(request, unsent if "unsent" in request.GET else deliveries)
    return {"page": page, "unsent_count": unsent.count()}


@require_POST
@require_organizer
def retry_delivery(request: HttpRequest, viewer: Viewer, pk: int) -> HttpResponse:
    services.retry_delivery(viewer, pk)
    messages.success(request, "The mail is in the outbox again.")
    return redirect("outbox", viewer.competition.slug)
