"""What sites' own tests do with every model in the admin. The staff page must not trip them."""

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

pytestmark = pytest.mark.parametrize(
    ("model", "model_admin"),
    [pytest.param(*pair, id=pair[0]._meta.label) for pair in admin.site._registry.items()],
)


def url(model, view, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def test_every_page_answers(admin_client, model, model_admin):
    for query in [{}, {"q": "x"}, {"o": "1"}]:
        response = admin_client.get(url(model, "changelist"), query)
        assert response.status_code == 200
        assert response.context["cl"].full_result_count == model.objects.count()
    assert model_admin.has_add_permission(response.wsgi_request)
    assert admin_client.get(url(model, "add")).status_code == 200
    assert admin_client.post(url(model, "add")).status_code == 200
    assert admin_client.post(url(model, "changelist")).status_code == 200
    for view in ["change", "delete", "history"]:
        assert admin_client.get(url(model, view, 10**6)).url == reverse("admin:index")


def test_every_admin_can_be_called_without_middleware(rf, admin_user, model, model_admin):
    request = rf.get("/", {"q": "x"})
    request.user = admin_user
    assert model_admin.check() == model.check() == []
    assert model._meta.app_config is apps.get_app_config(model._meta.app_label)
    assert model._base_manager.count() == model._default_manager.count()
    found, _ = model_admin.get_search_results(request, model_admin.get_queryset(request), "nothing")
    assert list(found) == []
    assert model_admin.get_changelist_instance(request).paginator.num_pages == 1
    assert not model_admin.get_form(request)().is_bound
    assert model_admin.changelist_view(request).render().status_code == 200
    assert model_admin.add_view(request).render().status_code == 200
