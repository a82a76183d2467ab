from django.http import HttpResponse
from django.urls import path
from fenceline import LockClient

from .models import Order, Product


def buy(request, product_id):
    """A test passes the functions that stand for slow steps."""
    with LockClient().lock(f"product:{product_id}"):
        product = Product.objects.get(id=product_id)
        request.META["after_read"]()
        if product.left == 0:
            return HttpResponse("sold out")
        product.left -= 1
        product.save()
        Order.objects.create(product=product)
    request.META["render_page"]()
    return HttpResponse("sold")


urlpatterns = [path("buy/<int:product_id>", buy)]
