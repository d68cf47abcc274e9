"""A small shop that tells its customers of their invoices. These settings are for trying it, and not for production."""

import os
from pathlib import Path

SECRET_KEY = "only for the example"
DEBUG = True
ROOT_URLCONF = "shop.urls"
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "invoices",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parents[1] / "shop.sqlite3",
        "OPTIONS": {"transaction_mode": "IMMEDIATE"},
    }
}
if "PGDATABASE" in os.environ:  # PostgreSQL's other variables, such as PGHOST, say where it is.
    DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}

INSTALLED_APPS += ["messages_django"]

MESSAGES = {
    "URL": os.environ.get("SHOP_MESSAGES_URL"),
    "TOKEN": os.environ.get("SHOP_MESSAGES_TOKEN"),
    "SOURCE": "/shop",
    "TENANT": "shop",
}
MESSAGES["WEBHOOK_SECRET"] = os.environ.get("SHOP_WEBHOOK_SECRET")

CELERY_BEAT_SCHEDULE = {
    "messages": {"task": "messages_django.relay", "schedule": 2, "options": {"expires": 10}},
}
