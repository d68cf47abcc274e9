"""Every setting comes from the environment; docs/reference/settings.md lists them.

Missing values are empty here, so that tools can load the project. The `messages` command refuses
to start a process that lacks one it needs.
"""

import os

import django_stubs_ext
import environ

django_stubs_ext.monkeypatch()
env = environ.Env()

SECRET_KEY = env.str("MESSAGES_SECRET_KEY", "")
SIGNING_KEYS: list[str] = env.list("MESSAGES_SIGNING_KEYS", default=[]) or [SECRET_KEY]
# Not through `env`, to which a leading $ names another variable.
ENCRYPTION_KEYS = [key for key in os.environ.get("MESSAGES_ENCRYPTION_KEYS", "").split(",") if key] or [SECRET_KEY]
BASE_URL: str = env.str("MESSAGES_BASE_URL", "").rstrip("/")
BROKER_URL: str = env.str("CELERY_BROKER_URL", "")
EMAIL_URL: str = env.str("EMAIL_URL", "")
MAIL_ADAPTER: str = env.str("MESSAGES_MAIL_ADAPTER", "")
MAIL_CONNECTIONS: int = env.int("MESSAGES_MAIL_CONNECTIONS", 8)
MAIL_RATE: str = env.str("MESSAGES_MAIL_RATE", "")
FEEDBACK_SECRET: str = env.str("MESSAGES_FEEDBACK_SECRET", "")
METRICS_TOKEN: str = env.str("MESSAGES_METRICS_TOKEN", "")
AUDIT_LOG_DAYS: int = env.int("MESSAGES_AUDIT_LOG_DAYS", 0)
TEMPLATES_DIR: str = env.str("MESSAGES_TEMPLATES_DIR", "")
CONSOLE_FILES_DIR: str = env.str("MESSAGES_CONSOLE_FILES_DIR", "")
CATALOGUES_DIR: str = env.str("MESSAGES_CATALOGUES_DIR", "")

DATABASES = {"default": {"ENGINE": "django.db.backends.dummy"}}
if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
    DATABASES["default"] = _database | {
        "ENGINE": "messages_project.core.database",
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 3,
            "prepare_threshold": 1,  # Only for core.database.sql.Prepared statements.
            **_database.get("OPTIONS", {}),
        },
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# How a lower app reaches a higher one.
SINKS = ["inbox.items.sink.InboxSink", "digests.buffering.sink.DigestSink"]
OPERATOR_SCOPE = "audiences.identity.operators.scope_of_user"
FIRST_SENT = "digests.composing.titles.first_sent"
PEOPLE_CHANGED = ["digests.buffering.rebuffering.follow_people"]
PEOPLE_UNSUBSCRIBED = "digests.tracking.recording.record_unsubscribes"

INSTALLED_APPS = [
    "messages_project.site",
    "messages_project.console.apps.ConsoleConfig",
    "messages_project.console.editor",
    "audiences",
    "publications",
    "inbox",
    "digests",
    "messages_project.console.apps.ConsoleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "corsheaders",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "messages_project.core.logs.request_ids",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "inbox.widget.script.serve_widget",
    "inbox.widget.cors.allow_device_cookie",
    "corsheaders.middleware.CorsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "messages_project.site.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [TEMPLATES_DIR] if TEMPLATES_DIR else [],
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

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Served from the installed packages, with no collection step.

# Links are built from BASE_URL, never from the Host header.
ALLOWED_HOSTS = ["*"]
CSRF_TRUSTED_ORIGINS = [BASE_URL] if BASE_URL else []
SESSION_ENGINE = "messages_project.core.web.session_store"
SESSION_COOKIE_NAME = "messages_session"
CSRF_FAILURE_VIEW = "messages_project.site.errors.expired_form"
CSRF_COOKIE_NAME = "messages_csrf"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 25_000  # The preferences page posts two for each category and channel.
DATA_UPLOAD_MAX_MEMORY_SIZE = None  # The ASGI router bounds every body before Django sees it.

if BASE_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_SSL_HOST = BASE_URL.removeprefix("https://")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # A proxy ends TLS. Whoever forges this header only spares themselves a redirect.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    # Programs call these from inside the network, and a redirect would turn their POST into a GET.
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$", r"^(api|scim|inbox/unsubscribe)/"]
    SILENCED_SYSTEM_CHECKS = ["security.W021"]  # Joining the browsers' preload list is up to the domain's owner.

# Only a person's own routes are for browsers, and only with a token. inbox/widget/cors.py says from which origins.
CORS_URLS_REGEX = r"^/api/messages/v1/(inbox|preferences)(/|$)|^/inbox/push/check$"
CORS_ALLOW_METHODS = ["DELETE", "GET", "PATCH", "POST", "PUT"]
CORS_ALLOW_HEADERS = ["authorization", "cache-control", "content-type", "last-event-id"]
CORS_EXPOSE_HEADERS = ["retry-after"]

CONSOLE_PASSWORDS: bool = env.bool("MESSAGES_CONSOLE_PASSWORDS", True)
SECOND_FACTOR_REQUIRED: bool = env.str("MESSAGES_CONSOLE_SECOND_FACTOR", "optional") == "required"
PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"
SIGN_ON_BACKEND = "messages_project.console.sign_in.accounts.SignOnBackend"
# A session whose backend is not listed has no user.
AUTHENTICATION_BACKENDS = [PASSWORD_BACKEND, SIGN_ON_BACKEND] if CONSOLE_PASSWORDS else [SIGN_ON_BACKEND]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{check}Validator"}
    for check in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"  # For the console and for errors. What is for a person runs inside `speaking`.
INSTALLATION_LANGUAGE: str = env.str("MESSAGES_LANGUAGE", "en")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["publications.acceptance.authentication.PublisherAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_RENDERER_CLASSES": ["messages_project.core.web.rendering.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "messages_project.core.web.rendering.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "messages_project.core.web.rendering.answer_exception",
    "UNAUTHENTICATED_USER": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Messages",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "DESCRIPTION": "Publish an event once; read it in every inbox. Errors are RFC 9457 problem documents. "
    "A 503 has `Retry-After`: the database or an issuer's key set is not answering, or an identity is locked. "
    "Clients must tolerate new fields, states and stream events.",
    "SCHEMA_PATH_PREFIX": "/api/messages/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "POSTPROCESSING_HOOKS": ["publications.contract.add_to_openapi"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "messages_project.core.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": env.str("MESSAGES_LOG_LEVEL", "INFO").upper()},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # A refusal is the caller's to read.
        "django.request": {"level": "ERROR"},
        # At DEBUG these would show the credentials of a mail service.
        **{name: {"level": "WARNING"} for name in ("boto3", "botocore")},
        # These would report every wake-up, or every call with its address.
        **{name: {"level": "WARNING"} for name in ("amqp", "celery", "httpx", "kombu", "pgmq", "psycopg", "urllib3")},
    },
}
