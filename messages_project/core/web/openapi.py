"""How pydantic models and ways to authenticate are described in the OpenAPI file. Importing this registers them."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.plumbing import ComponentIdentity, ResolvedComponent
from drf_spectacular.utils import Direction
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import WithDefaultSchema
from rest_framework.authentication import BaseAuthentication


class _Plainly(GenerateJsonSchema):
    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        """A generated client would send the defaults, and so overwrite what an update meant to leave alone."""
        return self.generate_inner(schema["schema"])

    def field_is_required(self, field: Any, total: bool) -> bool:
        """An answer has a member even when that holds its default. A shape that callers also send is left as it is."""
        if self.mode == "serialization" and self._config.extra != "forbid":
            return field.get("serialization_exclude_if") is None
        return super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class ModelDescription(OpenApiSerializerExtension):
    """The library's own describes a request as if it were an answer, and lets one model hide another of its name."""

    target_class = "pydantic.BaseModel"
    match_subclasses = True
    priority = 1

    def _schemas(self, direction: Direction) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's own, and those that it refers to."""
        schema = self.target.model_json_schema(
            ref_template="#/components/schemas/{model}",
            schema_generator=_Plainly,
            mode="validation" if direction == "request" else "serialization",
        )
        return schema, schema.pop("$defs", {})

    def get_name(self, auto_schema: Any, direction: Direction) -> str:
        # For a PATCH the library sets this on the class itself, which would rename it in every later use.
        self.target.partial = False
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: Direction) -> ComponentIdentity:
        return ComponentIdentity(self._schemas(direction)[0])

    def map_serializer(self, auto_schema: Any, direction: Direction) -> dict[str, Any]:
        own, others = self._schemas(direction)
        for name, schema in others.items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, ComponentIdentity(schema))
            auto_schema.registry.register_on_missing(component)
        return own


class Authentication(BaseAuthentication):
    """Names and defines its own security scheme."""

    scheme_name: str
    scheme = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}


class SchemeDescription(OpenApiAuthenticationExtension):
    target_class = Authentication
    match_subclasses = True

    def __init__(self, target: Authentication) -> None:
        self.target, self.name = target, target.scheme_name

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return dict(self.target.scheme)
