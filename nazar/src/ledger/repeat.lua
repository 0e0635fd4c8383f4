-- A `repeat` rule: a claim is refused if another record holds its key less than a window away.
--
-- KEYS[1]  The hash of the claims' own epoch, which is two windows long.
-- KEYS[2]  The hash of the epoch on their nearer side.
-- ARGV[3]  The window, in milliseconds.
-- ARGV[4]  Fields: the key's bucket (2 bytes).
-- ARGV[5]  Entries: key (6 bytes), time (6) and record (4).
--
-- A field's value is a run of entries. Once it is full, new entries go to one of 16 fields below it, so a hash
-- of any size is read in short strings.
--
--   EVAL … 2 views:{7}:repeat:repeat:1800000:499664 views:{7}:repeat:repeat:1800000:499663
--            claim 3600000 1800000 <bucket of A><bucket of B><bucket of A>
--            <key A at 08:00, record 1><key B at 08:01, record 2><key A at 08:05, record 3>
--
-- stores the first two entries and replies {3, 1}. Run again, it replies {1, -1, 2, -1, 3, 1}.

local ENTRY, KEY = 16, 6
local FULL = 32 * ENTRY
-- Stands in for a released entry, so that a full bucket stays full. Its time is near no other.
local BLANK = string.rep('\255', ENTRY)

local find, sub, decode = string.find, string.sub, struct.unpack
local buckets, entries = split(ARGV[4], 2), split(ARGV[5], ENTRY)
-- By claim, what will be reported.
local found = {}

-- Looks through a value for the claim's key. Returns where its own record's entry is, if anywhere.
local function search(value, claim)
  local entry = entries[claim]
  local key = sub(entry, 1, KEY)
  local at = find(value, key, 1, true)
  while at and at + ENTRY - 1 <= #value do
    local time, record = decode('<I6I4', entry, KEY + 1)
    local held_since, holder = decode('<I6I4', value, at + KEY)
    if time - held_since < bound and held_since - time < bound then
      if holder == record then
        found[claim] = HELD
        return at
      end
      found[claim] = found[claim] or 1
    end
    at = find(value, key, at + ENTRY, true)
  end
end

-- Searches a hash for every claim, a level at a time. Returns each claim's first field with room, and its value.
local function descend(hash)
  local open_fields, open_values
  local claims, fields, level, released = nil, buckets, 1, {}
  while fields[1] do
    local values, next_claims, next_fields, going_on = read(hash, fields), {}, {}, 0
    if not claims then
      open_fields, open_values = { unpack(fields) }, values
    end
    for index = 1, #fields do
      local claim, field, value = claims and claims[index] or index, fields[index], values[index]
      if claims then
        open_fields[claim], open_values[claim] = field, value
      end
      if value then
        local at = search(value, claim)
        if at and mode == 'release' then
          local current = released[field] or value
          released[field] = sub(current, 1, at - 1) .. BLANK .. sub(current, at + ENTRY)
        end
        if #value >= FULL and level <= KEY then
          going_on = going_on + 1
          next_claims[going_on] = claim
          next_fields[going_on] = field .. string.char(string.byte(entries[claim], level) % 16)
        end
      end
    end
    claims, fields, level = next_claims, next_fields, level + 1
  end
  write(hash, released)
  return open_fields, open_values
end

descend(KEYS[2])
local fields, values = descend(KEYS[1])
local changes = {}
for claim = 1, #entries do
  if mode == 'claim' and not found[claim] then
    local field = fields[claim]
    local value = changes[field]
    if value then
      search(value, claim)
    else
      value = values[claim]
    end
    if not found[claim] then
      changes[field] = value and value .. entries[claim] or entries[claim]
    end
  end
  if found[claim] then
    report(claim, found[claim])
  end
end
write(KEYS[1], changes)
return reply
