templates:
  invoice.due:
    sample: {number: 7, days: 30, total: 150, lines: [{item: Seats, amount: 120}, {item: Support, amount: 30}]}
    languages:
      en:
        title: 'Invoice {{ attributes.number }} is due in {{ attributes.days }} {{ attributes.days | plural: "day", "days" }}'
        body: |
          Hello {{ person.name | default: "there" }}, here is this month's invoice.

          | Item | Amount |
          |---|--:|
          {% for line in attributes.lines -%}
          | {{ line.item }} | {{ line.amount | money: "EUR" }} |
          {% endfor -%}
          | **Total** | **{{ attributes.total | money: "EUR" }}** |
        url: https://example.org/invoices/{{ attributes.number }}
        actions: [{label: Pay now, url: "https://example.org/invoices/{{ attributes.number }}/pay"}]
        mail_subject: Your invoice {{ attributes.number }} from {{ tenant.name }}
        short: 'Invoice {{ attributes.number }}: {{ attributes.total | money: "EUR" }} is due.'
      de:
        title: 'Rechnung {{ attributes.number }} ist in {{ attributes.days }} {{ attributes.days | plural: "Tag", "Tagen" }} fällig'
        body: |
          Guten Tag {{ person.name }}, hier ist die Rechnung für diesen Monat.

          | Posten | Betrag |
          |---|--:|
          {% for line in attributes.lines -%}
          | {{ line.item }} | {{ line.amount | money: "EUR" }} |
          {% endfor -%}
          | **Summe** | **{{ attributes.total | money: "EUR" }}** |
        url: https://example.org/invoices/{{ attributes.number }}
        actions: [{label: Jetzt zahlen, url: "https://example.org/invoices/{{ attributes.number }}/pay"}]
tenants:
  demo:
    name: Harbour Works
    default: {email: batched}
    categories:
      build.finished: {label: Builds, labels: {ja: ビルド, ar: عمليات البناء}, inbox: batched, email: off}
      comment.created: {label: Comments, labels: {de: Kommentare, ja: コメント, ar: التعليقات}}
      invoice.due:
        label: Invoices
        labels: {de: Rechnungen, ja: 請求書, ar: الفواتير}
        email: instant
        mail_from: Harbour Works billing <billing@example.org>
        reply_to: accounts@example.org
      review.requested: {label: Reviews, labels: {de: Prüfungen, ja: レビュー, ar: المراجعات}}
      security.alert:
        {label: Security, labels: {de: Sicherheit, ja: セキュリティ, ar: الأمان}, email: instant, locked: true, priority: urgent}
    digests:
      # So that the first mail comes soon, and comes even if the item has been read.
      all: {max_send_attempts: 3, backoff: [1m, 5m], skip_read: false}
      batched: {window: 15s}
  # Its people are a crowd for the statistics.
  lighthouse:
    name: Lighthouse
    track_clicks: true
    default: {email: off}
    categories:
      offer.announced: {label: Offers, email: instant}
      report.ready: {label: Reports, email: instant}
    digests:
      all: {max_send_attempts: 1, skip_read: false}
publishers:
  demo:
    enrollments:
      - {tenant: demo, source: /demo, capabilities: [publish, receipt, retract]}
      - {tenant: lighthouse, source: /demo, capabilities: [publish, receipt]}
    grants:
      - {tenant: demo, capabilities: [directory, sign-in, operate, observe]}
      - {tenant: lighthouse, capabilities: [observe]}
