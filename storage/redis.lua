-- Every operation that must be atomic. ARGV[1] names it, and the rest are its arguments.
--
-- A log is a list: "UPDATED EXPIRES", then its entries, so that a sequence number is an index.
-- A record is a list too: "VERSION EXPIRES", then its value. Times are in seconds, and "-" is never.
-- `names` orders one shard's logs (or records) by name, and `due` by when they expire.
local names, due, item, receipt = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6
local op = {}
-- Redis serves nobody else while a script runs. So a page ends at this size, and UNLINK frees memory on another thread.
local PAGE_BYTES = 1000000

local function head(first, ttl)
  return first .. ' ' .. (ttl == '' and '-' or string.format('%.6f', now + ttl))
end

local function keep(name, ttl)
  call('ZADD', names, 0, name)
  if ttl == '' then
    call('PERSIST', item)
    call('ZREM', due, name)
  else
    call('ZADD', due, now + ttl, name)
    call('PEXPIREAT', item, string.format('%.0f', (now + ttl) * 1000))
  end
end

function op.append(name, ttl, create, at, channel)
  local length = call('LLEN', item)
  if #ARGV == 6 or (length == 0 and create == '0') then return math.max(length - 1, 0) end
  local first = head(at == '' and string.format('%.6f', now) or at, ttl)
  -- A script is not rolled back, so the one command that an ACL may forbid goes before any write.
  call('PUBLISH', channel, name)
  if length == 0 then call('RPUSH', item, first) else call('LSET', item, 0, first) end
  for index = 7, #ARGV do length = call('RPUSH', item, ARGV[index]) end
  keep(name, ttl)
  return length - 1
end

function op.put(name, ttl, expected, value)
  local current = tonumber(string.match(call('LINDEX', item, 0) or '0', '%d+'))
  if expected ~= '' and tonumber(expected) ~= current then return 0 end
  -- A full Redis refuses only a script's first write, and only one that adds data.
  call('RPUSH', item, head(string.format('%d', current + 1), ttl), value)
  call('LTRIM', item, -2, -1)
  keep(name, ttl)
  return current + 1
end

function op.erase(name)
  call('ZREM', names, name)
  call('ZREM', due, name)
  return call('UNLINK', item)
end

-- One JSON array, which a client parses far faster than as many replies.
function op.read(first, last)
  return '[' .. table.concat(call('LRANGE', item, first, last), ',') .. ']'
end

-- One page of names, each with its head and its length or value. Here `item` is what their keys start with.
function op.list(from, prefix, count, with_values)
  local page = call('ZRANGEBYLEX', names, from, '(' .. prefix .. '\255', 'LIMIT', 0, count)
  local found, size, last = {}, 0, page[tonumber(count)]
  for _, name in ipairs(page) do
    local first = call('LINDEX', item .. name, 0)
    if first then
      local rest = with_values == '1' and call('LINDEX', item .. name, 1) or call('LLEN', item .. name) - 1
      found[#found + 1] = string.format('[%s,"%s",', cjson.encode(name), first) .. rest .. ']'
      size = size + #found[#found]
    end
    if size > PAGE_BYTES then
      last = name
      break
    end
  end
  return {'[' .. table.concat(found, ',') .. ']', last}
end

-- Redis expires the data itself, but lazily, and leaves the names in the indexes.
function op.sweep(count)
  local expired = call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, count)
  for _, name in ipairs(expired) do
    call('UNLINK', item .. name)
    call('ZREM', names, name)
    call('ZREM', due, name)
  end
  return #expired
end

-- A write leaves a receipt, so that sending it again after a lost reply does not repeat it.
local result = receipt and tonumber(call('GET', receipt))
if not result then
  result = op[ARGV[1]](unpack(ARGV, 2, 6))
  if receipt and result ~= 0 then call('SET', receipt, result, 'EX', 60) end
end
return result
