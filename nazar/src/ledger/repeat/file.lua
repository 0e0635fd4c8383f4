-- Stores the tables that a full log's entries were merged into, and starts a new log, all in one step.
-- If another instance has done that or added to the log meanwhile, nothing changes.
--
-- KEYS[1]  The log. The other keys are tables.
-- ARGV[1]  The id of the log that was merged.
-- ARGV[2]  Its length.
-- ARGV[3]  The id of the new log.
-- ARGV[4]  How many milliseconds a key lives after a write.
-- The rest, for each table in turn: a number of fields, and that many fields, each with its value.
-- Reply    1 if it was done, else 0.

-- Lua unpacks 8,000 values at most.
local MOST_VALUES = 4000
local log, lifetime = KEYS[1], ARGV[4]

if redis.pcall('GETRANGE', log, 0, 15) ~= ARGV[1] or redis.call('STRLEN', log) ~= tonumber(ARGV[2]) then
  return 0
end

local last = 4
for index = 2, #KEYS do
  local hash, first = KEYS[index], last + 2
  last = last + 1 + 2 * tonumber(ARGV[last + 1])
  if type(redis.pcall('HLEN', hash)) ~= 'number' then
    -- It is junk, and was read as an empty table.
    redis.call('DEL', hash)
  end
  for from = first, last, MOST_VALUES do
    redis.call('HSET', hash, unpack(ARGV, from, math.min(from + MOST_VALUES - 1, last)))
  end
  redis.call('PEXPIRE', hash, lifetime)
end
redis.call('SET', log, ARGV[3], 'PX', lifetime)
return 1
