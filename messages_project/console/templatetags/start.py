"""For the checklist on the overview."""

from django import template

from messages_project.console.start.checklist import progress

register = template.Library()
register.simple_tag(progress, name="checklist_progress")
