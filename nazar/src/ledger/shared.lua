-- Opens both scripts.
--
-- ARGV[1]  peek: change nothing. claim: take places, in order. release: give up those that the records hold.
-- ARGV[2]  How many milliseconds a hash lives after a write.
-- ARGV[3]  The rule's bound.
-- ARGV[4]  Each claim's field, packed.
-- ARGV[5]  Each claim's entry, packed.
-- Reply    Pairs: a claim's number, from 1, and how many places others held when its turn came, or -1 if its
--          own record held one. Claims that found nothing are left out.
--
-- A full Redis refuses a script's first write or none, so a call is never half done.

local mode, lifetime, bound = ARGV[1], ARGV[2], tonumber(ARGV[3])
local HELD = -1
local reply = {}

local function report(claim, taken)
  local last = #reply
  reply[last + 1], reply[last + 2] = claim, taken
end

-- The pieces of a string, or the first `kept` bytes of each. One call in C is far faster than a loop.
local function split(packed, width, kept)
  kept = kept or width
  local count, piece = #packed / width, 'c' .. kept .. string.rep('x', width - kept)
  local list = { struct.unpack(string.rep(piece, count), packed) }
  list[count + 1] = nil
  return list
end

local is_new = {}

local function read(hash, fields)
  local kind = redis.call('TYPE', hash).ok
  if kind == 'hash' then
    return redis.call('HMGET', hash, unpack(fields))
  elseif kind ~= 'none' then
    -- Junk under one of our names would otherwise stall a partition for ever.
    redis.call('DEL', hash)
  end
  is_new[hash] = true
  return {}
end

-- `changes` has fields and values by turns. Of two values for a field, the later one stays.
local function write(hash, changes)
  if changes[1] then
    if is_new[hash] then
      -- Redis keeps a hash of short values as a list, and scans it for each field. One long value prevents that.
      redis.call('HSET', hash, '', string.rep(' ', 65))
    end
    redis.call('HSET', hash, unpack(changes))
    redis.call('PEXPIRE', hash, lifetime)
  end
end

