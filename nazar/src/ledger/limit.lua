-- A `limit` rule: each key has so many places in a fixed window, and the records that took them are remembered.
--
-- KEYS[1]  The hash of the claims' window.
-- ARGV[3]  The rule's `max`.
-- ARGV[4]  Fields: the key (8 bytes). Such a field counts the places taken.
-- ARGV[5]  Entries: key (8 bytes) and record (6). An entry is a field too, whose value is 1 while it holds a place.
--
--   EVAL … 1 views:{7}:limit:farm:3600000:499664
--            claim 5400000 2 <key A><key A><key A> <key A, record 1><key A, record 2><key A, record 3>
--
-- admits the first two and replies {2, 1, 3, 2}. Run again, it replies {1, -1, 2, -1, 3, 2}.

local keys, entries = split(ARGV[4], 8), split(ARGV[5], 14)
local counts, marks = read(KEYS[1], keys), read(KEYS[1], entries)
local changes, written = {}, {}

local function set(field, value)
  local last = #changes
  written[field], changes[last + 1], changes[last + 2] = value, field, value
end

for claim = 1, #entries do
  local key, entry = keys[claim], entries[claim]
  local taken = written[key] or tonumber(counts[claim]) or 0
  if (written[entry] or marks[claim]) == '1' then
    report(claim, HELD)
    if mode == 'release' then
      set(key, math.max(taken - 1, 0))
      set(entry, '0')
    end
  else
    if taken > 0 then
      report(claim, taken)
    end
    if mode == 'claim' and taken < bound then
      set(key, taken + 1)
      set(entry, '1')
    end
  end
end
write(KEYS[1], changes)
return reply
