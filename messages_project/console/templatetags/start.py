"""For the checklist on the overview."""

from django import template

from messages_project.console.start.checklist import progress_if_new

register = template.Library()
register.simple_tag(progress_if_new, name="checklist_progress")
