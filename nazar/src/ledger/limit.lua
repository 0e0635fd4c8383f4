-- A `limit` rule: each key has so many places in a fixed window, and the records that took them are remembered.
--
-- KEYS[1]  The hash of the claims' window.
-- ARGV[1]  peek: change nothing. claim: take places, in order. release: give up those that the records hold.
-- ARGV[2]  How many milliseconds the hash lives after a write.
-- ARGV[3]  The rule's `max`.
-- ARGV[4]  Each claim's key (8 bytes). Such a field counts the places taken.
-- ARGV[5]  Each claim's entry: key (8 bytes) and record (6). Such a field is 1 while it holds a place.
-- Reply    Pairs: a claim's number, from 1, and how many places others held when its turn came, or -1 if its
--          own record held one. Claims that found nothing are left out.
--
--   EVAL … 1 views:{7}:limit:farm:3600000:499664
--            claim 5400000 2 <key A><key A><key A> <key A, record 1><key A, record 2><key A, record 3>
--
-- admits the first two and replies {2, 1, 3, 2}. Run again, it replies {1, -1, 2, -1, 3, 2}.

local hash, mode, lifetime, max = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local HELD = -1

-- One call in C is far faster than a loop.
local function split(packed, width)
  local count = #packed / width
  local list = { struct.unpack(string.rep('c' .. width, count), packed) }
  list[count + 1] = nil
  return list
end

local function push(list, first, second)
  local last = #list
  list[last + 1], list[last + 2] = first, second
end

local keys, entries = split(ARGV[4], 8), split(ARGV[5], 14)
local counts, marks = {}, {}
local kind = redis.call('TYPE', hash).ok
if kind == 'hash' then
  counts, marks = redis.call('HMGET', hash, unpack(keys)), redis.call('HMGET', hash, unpack(entries))
elseif kind ~= 'none' then
  -- Junk under one of our names would otherwise stall a partition for ever.
  redis.call('DEL', hash)
end

local reply, changes, written = {}, {}, {}
local function set(field, value)
  written[field] = value
  push(changes, field, value)
end

for claim = 1, #entries do
  local key, entry = keys[claim], entries[claim]
  local taken = written[key] or tonumber(counts[claim]) or 0
  if (written[entry] or marks[claim]) == '1' then
    push(reply, claim, HELD)
    if mode == 'release' then
      set(key, math.max(taken - 1, 0))
      set(entry, '0')
    end
  else
    if taken > 0 then
      push(reply, claim, taken)
    end
    if mode == 'claim' and taken < max then
      set(key, taken + 1)
      set(entry, '1')
    end
  end
end

if changes[1] then
  if kind ~= 'hash' then
    -- Redis keeps a hash of short values as a list, and scans it for each field. One long value prevents that.
    redis.call('HSET', hash, '', string.rep(' ', 65))
  end
  redis.call('HSET', hash, unpack(changes))
  redis.call('PEXPIRE', hash, lifetime)
end
return reply
