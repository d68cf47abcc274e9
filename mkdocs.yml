site_name: Messages
site_dir: dist/manual
dev_addr: 127.0.0.1:8100 # `make run` has 8000.
use_directory_urls: false # So that a relative path is the same in the site and in the plain files.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # It would be loaded from another host.
extra_css: [manual.css]
markdown_extensions:
  - toc: {permalink: true}

nav:
  - Contents: index.md
  - tutorial.md
  - How-to for publishers:
      - how-to/publishers/django.md
      - how-to/publishers/node.md
      - how-to/publishers/temporal.md
      - how-to/publishers/rabbitmq.md
      - how-to/publishers/activity.md
      - how-to/publishers/notifications.md
      - how-to/publishers/password-reset.md
      - how-to/publishers/comments.md
      - how-to/publishers/approval.md
      - how-to/publishers/invoice.md
      - how-to/publishers/moving.md
  - How-to for embedders:
      - how-to/embedders/widget.md
      - how-to/embedders/preferences.md
      - how-to/embedders/react.md
      - how-to/embedders/sign-in.md
      - how-to/embedders/push.md
  - How-to for operators:
      - how-to/operators/first-message.md
      - how-to/operators/tokens.md
      - how-to/operators/deploy.md
      - how-to/operators/upgrade.md
      - how-to/operators/console-settings.md
      - how-to/operators/sign-on.md
      - how-to/operators/mail.md
      - how-to/operators/channels.md
      - how-to/operators/clicks.md
      - how-to/operators/directories.md
      - how-to/operators/retention.md
      - how-to/operators/access.md
  - How-to for support staff:
      - how-to/support/console.md
      - how-to/support/customers.md
      - how-to/support/trace.md
      - how-to/support/preview.md
      - how-to/support/statistics.md
  - How-to for writers:
      - how-to/writers/editing.md
      - how-to/writers/layouts.md
      - how-to/writers/translations.md
  - Concepts:
      - concepts/publications.md
      - concepts/templates.md
      - concepts/corrections.md
      - concepts/threads.md
      - concepts/preferences.md
      - concepts/digests.md
      - concepts/sending.md
      - concepts/languages.md
      - concepts/guarantees.md
      - concepts/security.md
  - Reference:
      - reference/publishing.md
      - reference/markdown.md
      - reference/templates.md
      - reference/people.md
      - reference/inbox-api.md
      - reference/activity.md
      - reference/statistics.md
      - reference/audit-log.md
      - reference/problems.md
      - reference/contracts.md
      - reference/python-client.md
      - reference/typescript-client.md
      - reference/widget.md
      - reference/react.md
      - reference/inbox-pages.md
      - reference/settings.md
      - reference/setup-file.md
      - reference/metrics.md
      - reference/performance.md
  - Internals:
      - architecture.md
      - internals/tour.md
      - internals/fault-testing.md
      - internals/releasing.md
