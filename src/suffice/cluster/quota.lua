-- Every change to a shared quota, each atomic and on the server's clock.
-- Times are in milliseconds and money in billionths of a dollar, so that sums stay exact.
--
--   money            hash: period (when it began), spent, held (live calls), lost (silent workers)
--                    and what vouches for them: run, promotion, durable, doubt (see `audit`)
--   holds, leases    each unsettled call's worst case, and until when its worker is presumed alive
--   rate:MODEL       hash: born, tokens (in the window), paused (until)
--   window:MODEL     when each call was let through; tokens:MODEL has what it counts as
--   line:MODEL       callers waiting for the rate limits, oldest first; line is the same for money
--   here:ID, wake:ID a waiter's sign of life, and the list that it blocks on

local action, call = ARGV[1], cjson.decode(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function on(command, name, ...)
  return redis.call(command, KEYS[1] .. ':' .. name, ...)
end

local function load(name, fields)
  local record = {}
  for at, value in ipairs(on('HMGET', name, unpack(fields))) do
    record[fields[at]] = tonumber(value) or 0
  end
  return record
end

local function save(name, record)
  for field, value in pairs(record) do on('HSET', name, field, value) end
end

local function take(name, id)
  local value = tonumber(on('HGET', name, id))
  on('HDEL', name, id)
  return value
end

local function wake(id)
  if id and on('EXISTS', 'wake:' .. id) == 0 then
    on('RPUSH', 'wake:' .. id, 1)
    on('PEXPIRE', 'wake:' .. id, call.lease)
  end
end

local function first_in(line)
  while true do
    local id = on('ZRANGE', line, 0, 0)[1]
    if not id or on('EXISTS', 'here:' .. id) == 1 then return id end
    on('ZREM', line, id)
  end
end

local function reaches_front(line)
  on('ZADD', line, 'NX', clock[1] * 1e6 + clock[2], call.id)
  return first_in(line) == call.id
end

local function leave(line)
  if on('ZREM', line, call.id) == 1 then wake(first_in(line)) end
end

local money = load('money', {'period', 'spent', 'held', 'lost'})
local stamp = {}
stamp.run, stamp.promotion, stamp.durable, stamp.doubt =
  unpack(on('HMGET', 'money', 'run', 'promotion', 'durable', 'doubt'))

-- A field of INFO, or nil if the server withholds it. Managed servers allow INFO, unlike CONFIG.
local sections = {}
local function info(section, field)
  sections[section] = sections[section] or redis.pcall('INFO', section)
  local text = sections[section]
  if type(text) ~= 'string' then return nil end
  local _, colon = text:find('\n' .. field .. ':', 1, true)
  return colon and text:match('^[^\r]*', colon + 1)
end

-- Every start of a server has a new run, and every promotion of a replica a new second ID.
local run = info('server', 'run_id')
local promotion = (info('replication', 'master_replid2') or ''):match('.*[^0].*')

-- Whether every write is on disk before it is acknowledged, with no replica to lag behind.
local function is_durable()
  return call.fsyncs and info('persistence', 'aof_enabled') == '1'
    and info('replication', 'repl_backlog_active') == '0'
end

-- Why the books may be missing some spending, if they may. An old copy of them looks just like
-- the latest, so they carry a stamp of the server that wrote them. They are trusted on that
-- server, and on one that has just replayed a durable server's append-only file.
local function audit()
  if promotion and promotion ~= stamp.promotion then return 'replaced' end
  if not stamp.run then -- Unstamped books are whole if this server has run all through the period.
    local started = clock[1] - (info('server', 'uptime_in_seconds') or clock[1])
    if money.period < started * 1000 then return 'replaced' end
  elseif run and run ~= stamp.run then
    local replayed = is_durable() and info('persistence', 'aof_rewrites') == '0'
    if not (stamp.durable == '1' and replayed) then return 'replaced' end
  end
  if money.period < call.period or money.period == call.period and money.spent < call.spent then
    return 'rewound'
  end
end

-- Why this server can't keep a cap at all, if it can't.
local function unfitness()
  if not run then return 'anonymous' end
  local evicts_any_key = (info('memory', 'maxmemory_policy') or ''):find('^allkeys')
  if evicts_any_key and info('memory', 'maxmemory') ~= '0' then return 'evicts' end
end

if money.period > 0 then stamp.doubt = stamp.doubt or audit() end
if money.period == call.period then money.spent = math.max(money.spent, call.spent) end
for _, id in ipairs(on('ZRANGEBYSCORE', 'leases', '-inf', now)) do
  local hold = tonumber(on('HGET', 'holds', id)) or 0
  money.held, money.lost = money.held - hold, money.lost + hold
  on('ZREM', 'leases', id)
end

local rate = {born = 0}
if call.model then
  rate = load('rate:' .. call.model, {'born', 'tokens', 'paused'})
  if rate.born == 0 then rate.born = now end
  if call.born ~= 0 and call.born ~= rate.born then -- The last minute's calls were forgotten.
    rate.paused = math.max(rate.paused, rate.born + call.window)
  end
end

local function rate_delay(tokens)
  local window = 'window:' .. call.model
  for _, id in ipairs(on('ZRANGEBYSCORE', window, '-inf', now - call.window)) do
    rate.tokens = rate.tokens - (take('tokens:' .. call.model, id) or 0)
    on('ZREM', window, id)
  end
  local ready, oldest = rate.paused, on('ZRANGE', window, 0, 0, 'WITHSCORES')[2]
  local full = call.rpm and on('ZCARD', window) >= call.rpm
  if oldest and (full or call.tpm and rate.tokens + tokens > call.tpm) then
    ready = math.max(ready, oldest + call.window)
  end
  return ready - now
end

-- The largest output cap that `amount` pays for.
local function affords(amount)
  if amount < call.price then return 0 end
  if call.price_per_cap == 0 then return math.max(call.most, call.possible) end
  return math.floor((amount - call.price) / call.price_per_cap)
end

local actions = {}

-- Lets a call go and holds its worst case, or says why not. The call gives:
--   rpm, tpm, usd         its limits, each optional
--   prompt, n             its prompt tokens, and how many choices it asks for
--   price, price_per_cap  its worst case is price + cap * price_per_cap
--   most, ample, least    the output cap that it wants, that it would wait for, and that it accepts
--   possible              what it might write if the server ignores the cap
--   shares                a cap above `ample` may hold one of this many parts of the free money
function actions.admit()
  local line, cap = 'line:' .. call.model, call.most
  if call.usd then
    local refusal = unfitness() or money.period == 0 and 'no period' or stamp.doubt
    if refusal then return refusal end
    if affords(call.usd - money.spent - money.lost) < call.least then return 'spent' end
  end
  on('SET', 'here:' .. call.id, 1, 'PX', call.lease)
  if not reaches_front(line) then return 'wait', call.lease end
  local delay = rate_delay(call.prompt + call.n * cap)
  if delay > 0 then
    leave('line') -- Other models needn't wait for this one's rate limit.
    return 'wait', delay
  end
  if call.usd then
    local free = call.usd - money.spent - money.lost - money.held
    cap = math.min(cap, math.max(call.ample, affords(free / call.shares)))
    -- A server that doesn't keep to the cap may write this much for each call in flight.
    local each = (free + money.held) / (1 + on('ZCARD', 'leases'))
    local crowded = affords(free) < cap or (call.possible > cap and affords(each) < call.possible)
    -- Calls in flight will hand back most of what they hold.
    if not reaches_front('line') or (crowded and money.held > 0) then
      return 'wait', call.lease
    end
    cap = math.min(cap, affords(free))
  end
  leave(line)
  leave('line')
  on('DEL', 'here:' .. call.id)

  local tokens, hold = call.prompt + call.n * cap, math.ceil(call.price + cap * call.price_per_cap)
  rate.tokens, money.held = rate.tokens + tokens, money.held + hold
  on('ZADD', 'window:' .. call.model, now, call.id)
  on('HSET', 'tokens:' .. call.model, call.id, tokens)
  if hold > 0 then
    on('HSET', 'holds', call.id, hold)
    on('ZADD', 'leases', now + call.lease, call.id)
  end
  return 'go', cap
end

-- Also puts back a hold that the server has forgotten, since the call will still be billed.
function actions.renew()
  if (call.cost or 0) > 0 and on('HSETNX', 'holds', call.id, call.cost) == 1 then
    money.held = money.held + call.cost
    on('ZADD', 'leases', now, call.id)
  end
  on('ZADD', 'leases', 'XX', now + call.lease, call.id)
end

-- Ends a call at any stage. Without `tokens`, it was never sent.
function actions.settle()
  local line = 'line:' .. call.model
  if on('DEL', 'here:' .. call.id) == 1 then wake(call.id) end -- Frees the thread that waits.
  on('ZREM', line, call.id)
  on('ZREM', 'line', call.id)

  local pot = on('ZREM', 'leases', call.id) == 1 and 'held' or 'lost'
  money[pot] = money[pot] - (take('holds', call.id) or 0)
  money.spent = money.spent + (call.cost or 0)

  local counted = take('tokens:' .. call.model, call.id)
  if counted then rate.tokens = rate.tokens - counted + (call.tokens or 0) end
  if counted and call.tokens then
    on('HSET', 'tokens:' .. call.model, call.id, call.tokens)
  else
    on('ZREM', 'window:' .. call.model, call.id)
  end
  if call.pause then rate.paused = math.max(rate.paused, now + call.pause) end
  wake(first_in(line))
  wake(first_in('line'))
end

function actions.read()
  return stamp.doubt
end

-- Calls in flight keep their holds, and are booked in the new period.
function actions.new_period()
  for _, id in ipairs(on('HKEYS', 'holds')) do
    if not on('ZSCORE', 'leases', id) then on('HDEL', 'holds', id) end
  end
  money.period = math.max(now, money.period + 1, call.period + 1)
  money.spent, money.lost, stamp.doubt = call.opening, 0, nil
  on('HDEL', 'money', 'doubt', 'run', 'promotion')
  wake(first_in('line'))
end

local verdict, number = actions[action]()
save('money', money)
save('money', {
  run = run, promotion = promotion, durable = is_durable() and 1 or 0, doubt = stamp.doubt or nil,
})
if call.model then save('rate:' .. call.model, rate) end
return {verdict or '', number or 0, rate.born, money.period, money.spent, money.held, money.lost}
