/* What a database caches for each table and index, with members in the order they were added. */
#include <stdbool.h>
#include <stdint.h>

typedef uint32_t Oid;

struct FileName {
    Oid space, database, number;
};

struct RelationDescriptor {
    Oid oid;
    char kind;
    struct FileName file;
    struct Storage *storage;
    int32_t pins;
    bool valid;
    struct CatalogRow *row;
    bool temporary;
    struct Columns *columns;
    uint16_t column_count;
    uint64_t created_in;
    uint64_t dropped_in;
    unsigned shared : 1, built_in : 1, logged : 2;
    struct Options *options;

    /* A relation is a table or an index, never both. */
    union {
        struct {
            struct Rules *rules;
            bool indexes_valid;
            struct OidList *indexes;
            Oid primary_key;
            struct Triggers *triggers;
            bool keys_valid;
            struct ForeignKeys *foreign_keys;
            Oid overflow_table;
            struct PartitionKey *partition_key;
            struct Partitions *partitions;
            bool check_valid;
            struct Expression *partition_check;
            struct Policies *policies;
            const struct TableMethods *methods;
            struct Bitmap *key_columns;
            struct Bitmap *indexed_columns;
            struct Publications *publications;
            struct OidList *statistics;
        } table;
        struct {
            struct IndexRow *index_row;
            const struct IndexMethods *methods;
            Oid table_oid;
            bool unique;
            Oid *families;
            Oid *collations;
            int16_t *key_options;
            struct Expression *predicate;
            void *method_cache;
        } index;
    };

    /* Most partitions have one ancestor, which needs no array. */
    uint8_t ancestor_count;
    union {
        Oid one;
        Oid *many;
    } ancestors;

    bool counted;
    struct Counters *counters;
};
