-- A `repeat` rule: a claim is refused if another record holds its key less than a window away.
--
-- KEYS[1]  The hash of the claims' own epoch, which is two windows long.
-- KEYS[2]  The hash of the epoch on their nearer side.
-- ARGV[3]  The window, in milliseconds.
-- ARGV[4]  Fields: the key's bucket (2 bytes).
-- ARGV[5]  Entries: key (5 bytes), time (the low 5) and record (3).
--
-- A field's value is a run of entries. Once it is full, new entries go to one of 16 fields below it, so a hash
-- of any size is read in short strings. Lua hashes every byte of each string that it makes, which is most of the cost.
--
--   EVAL … 2 views:{7}:repeat:repeat:1800000:499664 views:{7}:repeat:repeat:1800000:499663
--            claim 3600000 1800000 <bucket of A><bucket of B><bucket of A>
--            <key A at 08:00, record 1><key B at 08:01, record 2><key A at 08:05, record 3>
--
-- stores the first two entries and replies {3, 1}. Run again, it replies {1, -1, 2, -1, 3, 1}.

local ENTRY, KEY = 13, 5
local FULL = 32 * ENTRY
local TIME_WRAPS = 2 ^ 40
-- Stands in for a released entry, so that a full bucket stays full.
local BLANK = string.rep('\255', ENTRY)

local find, sub, decode = string.find, string.sub, struct.unpack
local buckets, entries, keys = split(ARGV[4], 2), split(ARGV[5], ENTRY), split(ARGV[5], ENTRY, KEY)
-- By claim, what will be reported.
local found = {}

-- Looks at the entries of a value that have the claim's key. Returns where its own is, if anywhere.
local function compare(value, claim)
  local key, entry = keys[claim], entries[claim]
  local at = find(value, key, 1, true)
  while at and at + ENTRY - 1 <= #value do
    if sub(value, at, at + ENTRY - 1) == entry then
      found[claim] = HELD
      return at
    end
    local apart = (decode('<I5', entry, KEY + 1) - decode('<I5', value, at + KEY)) % TIME_WRAPS
    if apart < bound or TIME_WRAPS - apart < bound then
      found[claim] = found[claim] or 1
    end
    at = find(value, key, at + ENTRY, true)
  end
end

-- Looks for `claims` (nil for all) in `fields` of a hash, and then below those that are full.
-- Returns for each the first field with room, and its value.
local function search(hash, claims, fields, level)
  local values, below_indexes, below_claims, below_fields = read(hash, fields), {}, {}, {}
  for index = 1, #values do
    local value = values[index]
    if value then
      local claim = claims and claims[index] or index
      if find(value, keys[claim], 1, true) then
        local at = compare(value, claim)
        if at and mode == 'release' then
          local current = redis.call('HGET', hash, fields[index])
          write(hash, { fields[index], sub(current, 1, at - 1) .. BLANK .. sub(current, at + ENTRY) })
        end
      end
      if #value >= FULL and level <= KEY then
        local last = #below_claims + 1
        below_indexes[last], below_claims[last] = index, claim
        below_fields[last] = fields[index] .. string.char(string.byte(keys[claim], level) % 16)
      end
    end
  end
  if below_claims[1] then
    local open_fields, open_values = search(hash, below_claims, below_fields, level + 1)
    fields = { unpack(fields) }
    for below, index in ipairs(below_indexes) do
      fields[index], values[index] = open_fields[below], open_values[below]
    end
  end
  return fields, values
end

search(KEYS[2], nil, buckets, 1)
local fields, values = search(KEYS[1], nil, buckets, 1)
local changes, last, written = {}, 0, {}
for claim = 1, #entries do
  if mode == 'claim' and not found[claim] then
    local field = fields[claim]
    local value = written[field]
    if value then
      compare(value, claim)
    else
      value = values[claim]
    end
    if not found[claim] then
      value = value and value .. entries[claim] or entries[claim]
      written[field], changes[last + 1], changes[last + 2] = value, field, value
      last = last + 2
    end
  end
  if found[claim] then
    report(claim, found[claim])
  end
end
write(KEYS[1], changes)
return reply
