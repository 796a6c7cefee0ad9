/* A PostgreSQL extension with a leak: it means to keep only the latest entry. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

PG_MODULE_MAGIC;

typedef struct AuditEntry {
    TimestampTz at;
    Oid user;
    int32 row_id;
    char *action;
    double cost;
    char source[64];
} AuditEntry;

AuditEntry *latest_entry;

PG_FUNCTION_INFO_V1(audit);
Datum audit(PG_FUNCTION_ARGS) {
    AuditEntry *entry = MemoryContextAllocZero(TopMemoryContext, sizeof *entry);
    entry->at = GetCurrentTimestamp();
    entry->user = GetUserId();
    entry->row_id = PG_GETARG_INT32(0);
    entry->action = MemoryContextStrdup(TopMemoryContext, "update of a row");
    entry->cost = entry->row_id * 0.25;
    strlcpy(entry->source, "trigger", sizeof entry->source);
    latest_entry = entry;
    PG_RETURN_VOID();
}
