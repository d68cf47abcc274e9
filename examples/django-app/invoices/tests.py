from decimal import Decimal

from django.test import TestCase

from invoices.operations import add_customer, cancel, issue
from messages_django.testing import FakeOutbox


class InvoiceTests(TestCase):
    def test_a_customer_hears_of_an_invoice_until_it_is_cancelled(self):
        messages = self.enterContext(FakeOutbox())
        ada = add_customer("ada", "ada@example.org")

        invoice = issue(ada, Decimal("12.50"))
        [sent] = messages.sent(to=ada)
        self.assertEqual(sent.title, "You have a new invoice")

        cancel(invoice)
        self.assertEqual(messages.sent(), [])

    def test_an_invoice_that_bounced_is_marked(self):
        messages = self.enterContext(FakeOutbox())
        invoice = issue(add_customer("ada", "ada@example.org"), Decimal("12.50"))

        messages.record("messages.bounced", *messages.sent())

        invoice.refresh_from_db()
        self.assertTrue(invoice.bounced)
