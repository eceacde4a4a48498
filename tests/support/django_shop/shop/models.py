from django.contrib.auth.models import User
from django.db import models
from simple_history import register
from simple_history.models import HistoricalRecords

register(User, app="shop")


class Profile(models.Model):
    user = models.OneToOneField(User, models.CASCADE)
    phone = models.CharField(max_length=30)
    work_phone = models.CharField(max_length=30)
    birth_date = models.DateField(null=True)
    avatar = models.FileField(upload_to="avatars/", default="avatars/grey.png")
    stripe_customer = models.CharField(max_length=40)
    iban = models.CharField(max_length=40)
    invited_by_email = models.EmailField()
    history = HistoricalRecords()


class Product(models.Model):
    sku = models.CharField(max_length=40)
    image = models.FileField()


class Order(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    created_at = models.DateTimeField(auto_now_add=True)
    shipping_name = models.CharField(max_length=80)
    shipping_street = models.CharField(max_length=80)
    shipping_phone = models.CharField(max_length=30)
    payment_intent = models.CharField(max_length=40)


class Item(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    product = models.ForeignKey(Product, models.PROTECT)
    sku = models.CharField(max_length=40)
    image = models.CharField(max_length=80)


class Invoice(models.Model):
    user = models.ForeignKey(User, models.SET_NULL, null=True)
    number = models.CharField(max_length=20, unique=True)
    total = models.DecimalField(max_digits=8, decimal_places=2)
    billed_to = models.CharField(max_length=80)
    pdf = models.FileField(upload_to="invoices/")
    email = models.EmailField()


class Licence(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    scan = models.FileField(upload_to="licences/%Y/")


class Contact(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    name = models.CharField(max_length=80)
    email = models.EmailField()


class SignIn(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    ip = models.GenericIPAddressField()


class Ticket(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    body = models.TextField()


class PaymentEvent(models.Model):
    payload = models.JSONField()


class Usage(models.Model):
    user_id = models.IntegerField()
    tokens = models.IntegerField()


class Subscriber(models.Model):
    email = models.EmailField()
