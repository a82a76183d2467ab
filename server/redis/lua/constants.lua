-- Names for the values that are stored or passed. This file is not run: script.ts puts each value in
-- place of its name, which costs a call nothing. It does the same for `limits.NAME`, from server/limits.ts.

-- The keys of a partition.
LOCKS = KEYS[1]
DEADLINES = KEYS[2]
ORDER = KEYS[3]
COUNTER = KEYS[4]

-- An entry's four states, and the two values of its flag. See layout.lua.
QUEUED = 0
HELD = 1
REVOKED = 2
COOLDOWN = 3
UNPUBLISHED = 128
PUBLISHED = 129
-- Added to the mode of a long-lived lease.
LONG_LIVED = 8

-- A lock's form. An UNLISTED lock has a sole holder, and its name isn't in the `order` index yet.
WITH_SOLE = 1
WITH_LIMITS = 2
UNLISTED = 3

-- Formats for `struct`. See layout.lua for the first three, and epoch.lua for the last.
COUNTS = "<BI4I4"
ENTRY = "<BBBI4dddddddHc0Hc0"
COUNTS_AND_ENTRY = "<BI4I4BBBI4dddddddHc0Hc0"
SUMMARY = "<Bddddc16Bc0"
-- The position after COUNTS, and the size of a "d".
AFTER_COUNTS = 10
NUMBER_BYTES = 8

-- The epoch's field in the hash, and the member that keeps each sorted set from being empty. It is longer
-- than 64 bytes, so that Redis doesn't use its compact encodings, in which every operation is a scan.
ANCHOR = "\255\255 this member keeps the key in being, and in its fast encoding ....."
-- Other fields of the hash. The last two are followed by a gateway's id.
SUMMARY_FIELD = "\255\255summary 3"
BATCH_FIELD = "\255\255batch "
CHECK_IN_FIELD = "\255\255stamp "

-- Our own locks have names that start with U+FFFD, which the gateway refuses in a caller's text.
RESERVED = "\239\191\189"
ROSTER = "\239\191\189roster"
TOMBSTONES = "\239\191\189tombstones"

-- Positions in a call's input, and in its reply. See call.lua and main.lua.
FIRST_OPERATION = 13
REPLY_NOW = 1
REPLY_COUNTER = 2
REPLY_REPLICAS = 3
REPLY_EVENTS = 4
REPLY_GENERAL = 5
FIRST_RESULT = 6

-- How far a gateway has come in an epoch. See `Stage` in server/locks/store.ts.
RENEWING = 1
MERGED = 2
SERVING = 3

-- In the `deadlines` index, an unpublished lease's score is its fencing token minus this.
BELOW_ZERO = 9007199254740992
MAX_FENCE = 9007199254740991
