"""Bodies that use all of Markdown, and actors whose pictures a browser gets without a network."""

INVOICE = """\
# Your invoice

Thank you. The total of **€1,240.00** is due on *1 March*. See [the terms](https://acme.example/terms?a=1&b=2).

| Item | Hours | Amount |
|---|:-:|--:|
| Design review | 4 | €480.00 |
| Build <b>it</b> | 8 | €760.00 |

### Notes

> Paid invoices are kept for ~~seven~~ ten years.

3. Pay by card
4. Or by transfer
   - quoting `INV-1042`

---

```
curl https://api.acme.example/invoices/1042 --header "Accept: application/pdf" --output invoice-1042.pdf
```

The last line.
"""
WIDE = "\n".join(["|" + "Department|" * 14, "|" + "-|" * 14, "|" + "1,000,000|" * 14])
ARABIC = "## الفاتورة\n\n> شكرًا **لك** على `npm ci`\n\n- الأول\n- الثاني\n\n| البند | المبلغ |\n|-|-|\n| تصميم | 480 |"

ANN = {"id": "ann", "name": "Ann Lee", "avatar_url": "https://pictures.example/ann.svg"}
BEN = {"id": "ben", "name": "Ben Okafor", "avatar_url": "https://gone.example/ben.png"}
CY = {"id": "cy", "name": "cy"}
_PICTURE = """<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><path d="M0 0h40v40H0z" fill="#fc9"/>
<circle cx="20" cy="15" r="8" fill="#643"/><circle cx="20" cy="40" r="15" fill="#357"/></svg>"""


def serve_pictures(page):
    """Answers every https request of the page: Ann's picture, and else 404. Gives the headers of each, by its URL."""
    asked = {}

    def answer(route):
        asked[route.request.url] = route.request.all_headers()
        is_known = route.request.url == ANN["avatar_url"]
        route.fulfill(status=200 if is_known else 404, content_type="image/svg+xml", body=_PICTURE * is_known)

    page.context.route("https://**/*", answer)
    return asked


INITIALS = {
    "Ada King Lovelace (Sales)": "AL",
    "ada": "A",
    " e\u0301mile\u00a0zola ": "ÉZ",
    "ẹ́bùn Ọ̀ṣun": "Ẹ́Ọ̀",
    "Z" + "\u0353" * 40 + "algo": "Z",
    "ßeta": "ß",
    "иван петров": "ИП",
    "შოთა რუსთაველი": "შ",
    "محمد علي": "م",
    "दीपिका सिंह": "दी",
    "山田 太郎": "山",
    "𠮷田": "𠮷",
    "Build 42": "B",
    "🎉 Party Bot": "PB",
    "👩‍👩‍👧‍👦🎉": "👩‍👩‍👧‍👦",
    "🇫🇷": "🇫🇷",
    "@ada <ada@example.org>": "A",
    "- (bot)": "B",
    "\u200b": "?",
}
