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
-- Each hash is written by one command, so a full Redis refuses all of a call or none of it.

local mode, lifetime, bound = ARGV[1], ARGV[2], tonumber(ARGV[3])
local HELD = -1
local reply = {}

local function report(claim, taken)
  local last = #reply
  reply[last + 1], reply[last + 2] = claim, taken
end

-- A single call in C cuts a string up far faster than a loop could.
local function split(packed, width)
  local count = #packed / width
  local list = { struct.unpack(string.rep('c' .. width, count), packed) }
  list[count + 1] = nil
  return list
end

-- Something else under one of our names would otherwise stall a partition for ever.
local function read(hash, fields)
  local values = redis.pcall('HMGET', hash, unpack(fields))
  if not values.err then
    return values
  elseif not string.find(values.err, 'WRONGTYPE', 1, true) then
    error(values)
  end
  redis.call('DEL', hash)
  return {}
end

local function write(hash, changes)
  local flat, last = {}, 0
  for field, value in pairs(changes) do
    flat[last + 1], flat[last + 2] = field, value
    last = last + 2
  end
  if last > 0 then
    redis.call('HSET', hash, unpack(flat))
    redis.call('PEXPIRE', hash, lifetime)
  end
end

