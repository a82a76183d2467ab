from django.db import models


class Product(models.Model):
    left = models.IntegerField()


class Order(models.Model):
    product = models.ForeignKey(Product, models.CASCADE)
