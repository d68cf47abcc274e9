- hours_ago: 52
  is_read: true
  events:
    - type: invoice.due
      title: Invoice 2207 was paid
      body: We received €1,280.00 for the Team plan. Thank you.
      url: https://example.org/invoices/2207
      translations:
        de: {title: Rechnung 2207 wurde bezahlt, body: "Wir haben 1.280,00 € für den Team-Tarif erhalten. Vielen Dank."}
        ja: {title: 請求書 2207 のお支払いが完了しました, body: "Team プランの €1,280.00 を受領しました。"}
        ar: {title: تم سداد الفاتورة 2207, body: "استلمنا 1,280.00 يورو لخطة الفريق. شكرًا لك."}
    - type: comment.created
      subject: issue/418
      actor: {id: ben, name: Ben}
      title: New comment on “Move exports to a background job”
      body: The large tenants time out after 30 seconds, so streaming the file is not enough on its own.
      url: https://example.org/issues/418
- hours_ago: 27
  mailboxes_are_full: true
  events:
    - type: security.alert
      priority: urgent
      title: An API key was used from a new country
      body: The key “ci-deploy” made 14 requests from an address that it has not used before.
      audience: {people: [ada], roles: [on-call]}
      actions:
        - {label: Review the key, url: "https://example.org/keys/ci-deploy"}
- hours_ago: 5
  events:
    - {type: build.finished, title: "main: 1,204 tests passed in 6 min", url: "https://example.org/builds/881"}
    - {type: build.finished, title: "fix-rounding: 2 tests failed", dedup_key: fix-rounding}
    - {type: build.finished, title: "fix-rounding: all tests passed", dedup_key: fix-rounding, url: "https://example.org/builds/883"}
    - {type: build.finished, title: Release 4.12 is live in staging, url: "https://example.org/releases/4.12"}
- hours_ago: 2
  watches: issue/431
  mutes: issue/418
  events:
    - {type: comment.created, subject: issue/418, actor: {id: cy, name: Cy}, title: Cy replied on “Move exports to a background job”}
    # It has no title, so its words come from the template.
    - type: invoice.due
      id: invoice-2231-due
      attachments: &pdf [{name: Invoice 2231.pdf, content_type: application/pdf}]
      attributes: {number: 2231, days: 14, total: 13400, lines: [{item: Team plan, amount: 12800}, {item: Two more seats, amount: 600}]}
    - &comment
      type: comment.created
      subject: issue/431
      audience: {watchers: true}
      actor: {id: eli, name: Eli}
      format: markdown
      reply_to: issue-431@example.org
      title: Eli opened “Rounding differs between invoice and receipt”
      body: Invoice 2207 says **€1,280.00**, and its receipt says **€1,280.01**.
      url: https://example.org/issues/431
    - {<<: *comment, actor: {id: dee, name: Dee}, title: Dee commented on “Rounding differs”, body: It happens only with three or more lines.}
    - {<<: *comment, actor: {id: cy, name: Cy}, title: Cy commented on “Rounding differs”, body: Two customers have asked about it this week.}
    - {<<: *comment, actor: {id: ben, name: Ben}, title: Ben commented on “Rounding differs”, body: The receipt adds up lines that are already rounded.}
    - <<: *comment
      actor: {id: ann, name: Ann, avatar_url: "https://www.gravatar.com/avatar/7e0d7f8a5d96c24ffcc840f31bce72b2?d=identicon&f=y"}
      title: Ann mentioned you in “Rounding differs between invoice and receipt”
      body: |
        > The receipt adds up lines that are already rounded.

        Could you check whether `round_tax` runs for **each line**, or once for the total? See https://example.org/tax
    - type: review.requested
      subject: expense/88
      title: "Approval needed: €420.00 for a conference ticket"
      actions:
        - {label: Approve, url: "https://example.org/expenses/88"}
- hours_ago: 1
  events:
    - type: invoice.due
      replaces: invoice-2231-due
      attributes: {number: 2231, days: 14, total: 1340, lines: [{item: Team plan, amount: 1280}, {item: Two more seats, amount: 60}]}
      attachments: *pdf
    - {type: review.finished, subject: expense/88, resolves: [review.requested], title: Approved by Cy}
- hours_ago: 0.3
  events:
    - type: review.requested
      title: "Review requested: Round tax once, on the total"
      body: 3 files changed, 42 lines added and 17 removed.
      url: https://example.org/reviews/436
      audience: {groups: [engineering]}
      actions:
        - {label: Start review, url: "https://example.org/reviews/436"}
      translations:
        de:
          title: "Prüfung erbeten: Steuer nur einmal runden, bei der Summe"
          body: 3 Dateien geändert, 42 Zeilen hinzugefügt und 17 entfernt.
          actions: [{label: Prüfung beginnen, url: "https://example.org/reviews/436"}]
        ja:
          title: レビュー依頼：税額は合計に対して一度だけ丸める
          body: 3 ファイルを変更、42 行を追加、17 行を削除。
          actions: [{label: レビューを開始, url: "https://example.org/reviews/436"}]
        ar:
          title: "طلب مراجعة: تقريب الضريبة مرة واحدة على الإجمالي"
          body: تغيّرت 3 ملفات، وأُضيف 42 سطرًا وحُذف 17 سطرًا.
          actions: [{label: ابدأ المراجعة, url: "https://example.org/reviews/436"}]
