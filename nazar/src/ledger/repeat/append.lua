-- Adds entries to a shard's log, and hands back those that other instances have added since the caller last looked.
--
-- KEYS[1]  The log: an id of 16 bytes, then entries of 16 bytes each.
-- ARGV[1]  The id that the caller knows, or nothing if it knows of no log.
-- ARGV[2]  How many of the log's bytes it has seen.
-- ARGV[3]  The entries to add, if any.
-- ARGV[4]  The id that the log has from then on.
-- ARGV[5]  With this many bytes, the log is full.
-- ARGV[6]  How many milliseconds the log lives after a write.
-- Reply    {'added', the bytes not seen, which come before the caller's}, {'full', the bytes not seen}, or
--          {'other', all its bytes} if the log is not the one that the caller knows.

local log, known, seen, added = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]

local id, length = redis.pcall('GETRANGE', log, 0, 15), redis.pcall('STRLEN', log)
if id ~= '' and (id.err or length % 16 ~= 0 or string.sub(id, 1, 8) ~= 'repeats:') then
  -- Junk under one of our names would otherwise stall a partition for ever.
  redis.call('DEL', log)
  id, length = '', 0
end

-- A log is shorter than it was after a restart from a snapshot, or a failover.
if id ~= known or length < seen then
  return { 'other', redis.call('GET', log) or '' }
end

local unseen = length > seen and redis.call('GETRANGE', log, seen, -1) or ''
if added ~= '' then
  if length >= tonumber(ARGV[5]) then
    return { 'full', unseen }
  elseif ARGV[4] ~= id then
    redis.call('SETRANGE', log, 0, ARGV[4])
  end
  redis.call('APPEND', log, added)
  redis.call('PEXPIRE', log, ARGV[6])
end
return { 'added', unseen }
