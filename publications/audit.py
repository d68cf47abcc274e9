"""Each query returns the rows that break the promise it is filed under."""

CHECKS = {
    "every publication has its delivery, its receipt and its notification": """
        SELECT p.id AS publication, source, p.event_id, d.publication_id IS NOT NULL AS delivery,
               r.publication_id IS NOT NULL AS receipt, n.id IS NOT NULL AS notification
        FROM publications_publication p
        LEFT JOIN publications_delivery d ON d.publication_id = p.id
        LEFT JOIN publications_receipt r ON r.publication_id = p.id AND r.content_hash = p.content_hash
        LEFT JOIN publications_notification n ON n.publication_id = p.id
        WHERE d.publication_id IS NULL OR r.publication_id IS NULL OR n.id IS NULL
    """,
    "a delivery's audience and processed count are those of its batches": """
        SELECT publication_id AS publication, audience, meant, processed, served
        FROM publications_delivery LEFT JOIN (
            SELECT delivery_id, count(*) AS made, count(processed_at) AS done, sum(cardinality(people)) AS meant,
                   sum(cardinality(people)) FILTER (WHERE processed_at IS NOT NULL) AS served
            FROM publications_batch GROUP BY delivery_id
        ) batches ON delivery_id = publication_id
        WHERE (audience, processed, batches_made, batches_done)
           <> (coalesce(meant, 0), coalesce(served, 0), coalesce(made, 0), coalesce(done, 0))
    """,
    "a delivery with work left has a next step": """
        SELECT publication_id AS publication, state, audience, processed FROM publications_delivery
        WHERE (step IS NULL OR due_at IS NULL) AND CASE
            WHEN withdrawn_at IS NOT NULL THEN batches_swept < batches_done
            ELSE state NOT IN ('complete', 'incomplete') OR processed < audience
        END
    """,
    "a retraction that returned has stored its boundary": """
        SELECT publication_id AS publication, state, retracted_at, withdrawn_at FROM publications_delivery
        WHERE retracted_at IS NOT NULL AND (state <> 'retracted' OR withdrawn_at IS NULL)
    """,
    "a complete broadcast has one child in each of its tenants": """
        SELECT publication_id AS publication, cardinality(tenants) AS tenants FROM publications_delivery
        WHERE tenants IS NOT NULL AND state = 'complete' AND tenants <> ARRAY(
            SELECT tenant_id FROM publications_publication WHERE parent_id = publication_id ORDER BY tenant_id
        ) AND NOT EXISTS (  -- One that was resolved while it was scheduled has none.
            SELECT FROM publications_amended amended
            WHERE amended.publication_id = publications_delivery.publication_id AND resolution_id IS NOT NULL
              AND NOT EXISTS (SELECT FROM publications_publication WHERE parent_id = amended.publication_id)
        )
    """,
    "a subscriber has a cursor while it has `activity`, and that is not ahead of the feed": """
        SELECT name AS subscriber, position FROM publications_subscriber
        LEFT JOIN publications_activitycursor ON subscriber_id = id
        WHERE (activity IS NULL) <> (position IS NULL)
           OR position > coalesce((SELECT last FROM publications_feedhead), 0)
    """,
    "a sensitive event expires": """
        SELECT id AS publication FROM publications_publication JOIN publications_delivery ON publication_id = id
        WHERE sensitive_on IS NOT NULL AND replaces IS NULL AND resolves IS NULL
          AND num_nonnulls(expires_at, withdrawn_at, pruned_at) = 0
    """,
    "a publication has a row for each of its languages, and none once it is pruned": """
        SELECT id AS publication, translated_into, stored FROM publications_publication p
        LEFT JOIN (
            SELECT publication_id, array_agg(language) AS stored FROM publications_translation GROUP BY publication_id
        ) rows ON publication_id = CASE WHEN template_version IS NULL THEN coalesce(parent_id, id) ELSE id END
        WHERE CASE WHEN cardinality(translated_into) > 0
            THEN stored @> (translated_into || language) AND stored <@ (translated_into || language)
            ELSE stored IS NULL OR parent_id IS NOT NULL AND pruned_at IS NOT NULL
        END IS NOT TRUE
    """,
    "a publication keeps the files that it names, which its publisher put in its tenant, and no others": """
        SELECT p.id AS publication, named, kept FROM publications_publication p, LATERAL (SELECT
            ARRAY(
                SELECT DISTINCT sha256 FROM jsonb_to_recordset(attachments) AS each(sha256 text) ORDER BY 1
            ) AS named,
            ARRAY(
                SELECT CASE WHEN (tenant_id, publisher_id) = (p.tenant_id, p.publisher_id) THEN sha256 END
                FROM publications_fileuse JOIN publications_file file ON file.id = file_id WHERE publication_id = p.id
            ) AS kept
        ) files
        WHERE (attachments IS NOT NULL OR p.id IN (SELECT publication_id FROM publications_fileuse))
          AND NOT (named @> kept COLLATE "C" AND named <@ kept COLLATE "C")
    """,
    "a file is whole, and has content that names it or a time to go": """
        SELECT id AS file, size, octet_length(content) AS stored, kept_until FROM publications_file file
        WHERE size <> octet_length(content)
           OR kept_until IS NULL AND NOT EXISTS (SELECT FROM publications_fileuse WHERE file_id = file.id)
    """,
    "content from a template names a version of its tenant's template for its type, or of the installation's": """
        SELECT p.id AS publication, used.tenant_id AS tenant, used.version FROM publications_publication p
        CROSS JOIN LATERAL (
                SELECT p.tenant_id, p.template_id, p.template_version
            UNION ALL
                SELECT tenant_id, (columns ->> 'template_id')::bigint, (columns ->> 'template_version')::integer
                FROM publications_wording WHERE publication_id = p.id
        ) used (tenant_id, template_id, version)
        JOIN publications_messagetemplate template ON template.id = used.template_id
        WHERE p.template_version IS NOT NULL AND (
            template.type <> p.type
            OR template.tenant_id IS NOT NULL AND template.tenant_id IS DISTINCT FROM used.tenant_id
            OR NOT EXISTS (
                SELECT FROM publications_templateversion WHERE template_id = template.id AND number = used.version
            )
        )
    """,
    "a template's versions are numbered without a gap, and only the newest is live": """
        SELECT template.id AS template, live, count(number) AS versions FROM publications_messagetemplate template
        LEFT JOIN publications_templateversion ON template_id = template.id
        GROUP BY template.id HAVING count(number) <> coalesce(max(number), 0) OR live NOT IN (0, count(number))
    """,
    "only a templated broadcast has wordings, and none once it is pruned": """
        SELECT DISTINCT p.id AS publication FROM publications_wording
        JOIN publications_publication p ON p.id = publication_id
        WHERE p.tenant_id IS NOT NULL OR template_version IS NULL OR pruned_at IS NOT NULL
    """,
    "a publication shows the last of its corrections that hold, and the last actor that they name": """
        SELECT original.id AS publication, correction.id AS correction, correction_id AS shown
        FROM publications_publication correction
        JOIN publications_delivery d ON d.publication_id = correction.id AND state IN ('delivering', 'complete')
        LEFT JOIN publications_publication original
            ON (original.source, original.event_id) = (correction.source, correction.replaces)
        LEFT JOIN publications_amended amended ON amended.publication_id = original.id
        WHERE correction.replaces IS NOT NULL AND original.pruned_at IS NULL
          AND (coalesce(correction_id, 0) < correction.id
               OR correction.actor IS NOT NULL AND coalesce(attribution_id, 0) < correction.id)
    """,
    "the activity lies within its head's positions, and names only people who exist": """
        SELECT position, person_id AS person FROM publications_record LEFT JOIN publications_feedhead head ON true
        WHERE (position > pruned_to AND position <= last) IS NOT TRUE OR person_id IS NOT NULL AND NOT EXISTS (
            SELECT FROM audiences_person WHERE id = person_id AND tenant_id = publications_record.tenant_id
        )
    """,
    "a publication is amended only by a later one of its publisher that names it, and that is kept as long": """
        SELECT original.id AS publication, amendment.id AS amendment FROM publications_amended amended
        JOIN publications_publication original ON original.id = amended.publication_id
        JOIN publications_publication amendment ON amendment.id IN (correction_id, attribution_id, resolution_id)
        WHERE amendment.id < original.id
           OR (amendment.publisher_id, amendment.source, amendment.tenant_id)
              IS DISTINCT FROM (original.publisher_id, original.source, original.tenant_id)
           OR CASE WHEN amendment.id = resolution_id THEN original.type = ANY(amendment.resolves)
                   ELSE amendment.replaces = original.event_id END IS NOT TRUE
           OR original.pruned_at IS NULL
              AND (amendment.pruned_at IS NOT NULL OR amendment.subject IS DISTINCT FROM original.subject)
    """,
}
