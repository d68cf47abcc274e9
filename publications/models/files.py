"""The bytes that events attach, and which content names them."""

from django.db import models
from django.db.models import Q

from audiences.models import Tenant
from publications.models.configuration import Publisher
from publications.models.ledger import Publication


class File(models.Model):
    """What one publisher put in one tenant. Its name and type belong to each event that attaches it."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    publisher = models.ForeignKey(Publisher, models.PROTECT, db_index=False)
    sha256 = models.TextField(db_collation="C")
    size = models.IntegerField()
    # Stored uncompressed, so that PostgreSQL can read a piece without the rest.
    content = models.BinaryField()
    # From then on it goes, unless content names it. None if it is kept only for that content.
    kept_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "publisher", "sha256"], name="a_file_is_stored_once")]
        indexes = [models.Index(fields=["kept_until"], condition=Q(kept_until__isnull=False), name="file_due")]


class FileUse(models.Model):
    """Keeps a file for as long as a publication's content names it."""

    publication = models.ForeignKey(Publication, models.PROTECT, db_index=False, related_name="+")
    # The database still checks it. Any other rule would make Django load the bytes of what it deletes.
    file = models.ForeignKey(File, models.DO_NOTHING, related_name="uses")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["publication", "file"], name="a_file_is_used_once")]
