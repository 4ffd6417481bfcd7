-- Written by Tigon. Whether a job may use a partition, and how many of its nodes the job needs.

local fit = {}

-- Slurm marks a number that was not given with one of the highest values of its type.
function fit.given(number)
    if number and number > 0 and number < slurm.NO_VAL and number ~= slurm.NO_VAL16 and number ~= 65535 then
        return number
    end
end
local given = fit.given

local function listed(list, name)
    return ("," .. list:lower() .. ","):find("," .. name:lower() .. ",", 1, true) ~= nil
end

local function barred(name, allow, deny)
    return name and ((allow and allow:upper() ~= "ALL" and not listed(allow, name)) or (deny and listed(deny, name)))
end

function fit.refusal(job, planned, partition)
    if not partition then return "you may not use it" end
    if partition.state_up ~= 3 then return "it is not up" end
    local account = (job.account or job.default_account or ""):lower()
    if (planned.accounts and not planned.accounts[account]) or barred(account, nil, partition.deny_accounts) then
        return "your account may not use it"
    end
    if barred(job.qos or job.default_qos, partition.allow_qos, partition.deny_qos) then
        return "your QOS may not use it"
    end
    local minutes = job.time_limit == slurm.INFINITE and math.huge or job.time_limit ~= slurm.NO_VAL and job.time_limit
    if given(job.time_min) then minutes = job.time_min end
    if minutes and partition.max_time ~= slurm.INFINITE and minutes > partition.max_time then
        return "its time limit is " .. partition.max_time .. " minutes"
    end
end

-- From "gres/gpu:p100:2,gres/gpu" to { p100 = 2, ["*"] = 3 }.
local function gpus_in(request)
    local counts = {}
    for item in (request or ""):gmatch("[^,]+") do
        local rest = item:match("^gres[/:]gpu(.*)")
        if rest == "" or (rest and rest:find("^[:=]")) then
            local count = tonumber(rest:match("[:=](%d+)$") or 1)
            local model = rest:gsub("[:=]%d+$", ""):match("^:(.+)")
            if count > 0 then
                counts["*"] = (counts["*"] or 0) + count
                if model then counts[model:lower()] = (counts[model:lower()] or 0) + count end
            end
        end
    end
    return counts
end

function fit.wants_gpus(job)
    for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
        if next(gpus_in(job[field])) then return true end
    end
    return given(job.ntasks_per_gpu) ~= nil
end

-- Brackets and counts ask for several kinds of node, so there one of the features will do.
local function has_features(kind, constraint)
    if constraint:find("[%[*]") then constraint = constraint:gsub("%*%d+", ""):gsub("[%[%]()&,]", "|") end
    local function holds(expression)
        local result, operator = true, "&"
        for name, following in expression:gmatch("([^&,|]+)([&,|]?)") do
            local has = name == "+" or kind.features[name] == true
            if operator == "|" then result = result or has else result = result and has end
            operator = following
        end
        return result
    end
    return holds((constraint:gsub("%(([^()]*)%)", function(group) return holds(group) and "+" or "?" end)))
end

-- A node list's names as a set. A user wrote it, so the work on it has a limit.
local function names_in(list)
    local names, allowance = {}, 70000
    local function expand(name)
        allowance = allowance - 1
        local before, ranges, after = name:match("^([^%[]*)%[([^%]]*)%](.*)")
        if not before then names[name] = true return end
        for low, high in ranges:gmatch("(%d+)%-?(%d*)") do
            for number = tonumber(low), tonumber(high) or tonumber(low) do
                if allowance < 0 or #low > 18 then return end
                expand(before .. ("%0" .. #low .. ".0f"):format(number) .. after)
            end
        end
    end
    local flat = (list or ""):sub(1, 8192):gsub("%[[^%[%]]*%]", function(ranges) return (ranges:gsub(",", ";")) end)
    for name in flat:gmatch("[^,%s]+") do expand(name) end
    return names
end

local function per_unit(text)
    return tonumber((text or ""):match("gpu[^,]-[:=](%d+)$") or 0)
end

-- The fewest nodes of one kind that hold the job, or nil if none would.
local function nodes_of_kind(job, kind, partition)
    local disk = job.pn_min_tmp_disk ~= slurm.NO_VAL and job.pn_min_tmp_disk or 0
    if (job.features and not has_features(kind, job.features)) or disk > kind.disk then
        return nil
    end
    local memory = math.min(kind.memory, given(partition.max_mem_per_node) or math.huge)
    local cpus = math.min(kind.cpus, given(partition.max_cpus_per_node) or math.huge)
    if (job.min_mem_per_node or 0) > memory then return nil end
    if (job.min_mem_per_cpu or 0) > 0 then cpus = math.min(cpus, math.floor(memory / job.min_mem_per_cpu)) end
    if job.threads_per_core == 1 or job.ntasks_per_core == 1 then cpus = math.min(cpus, kind.cpus / kind.threads) end

    local per_task = given(job.cpus_per_task) or 1
    local tasks_on_node = math.floor(cpus / per_task)
    if job.overcommit == 1 and tasks_on_node > 0 then tasks_on_node = math.huge end
    local nodes = given(job.min_nodes) or 1
    for model, count in pairs(gpus_in(job.tres_per_task)) do
        tasks_on_node = math.min(tasks_on_node, math.floor((kind.gpus[model] or 0) / count))
    end
    local function usable(model)
        local memory_each, cpus_each = per_unit(job.mem_per_tres), per_unit(job.cpus_per_tres)
        return math.min(kind.gpus[model] or 0, math.floor(memory / memory_each), math.floor(cpus / cpus_each))
    end
    for model, count in pairs(gpus_in(job.tres_per_node)) do
        if count > usable(model) then return nil end
    end
    for model, count in pairs(gpus_in(job.tres_per_socket)) do
        if count * (given(job.sockets_per_node) or 1) > usable(model) then return nil end
    end
    for model, count in pairs(gpus_in(job.tres_per_job)) do
        if usable(model) == 0 then return nil end
        nodes = math.max(nodes, math.ceil(count / usable(model)))
    end
    if tasks_on_node < (given(job.ntasks_per_node) or 1) or cpus < (given(job.pn_min_cpus) or 1) then return nil end
    return math.max(nodes, math.ceil((given(job.num_tasks) or 1) / (given(job.ntasks_per_node) or tasks_on_node)))
end

-- How many nodes the job needs, the kinds of which so many will do, and how many nodes it names.
function fit.nodes(job, kinds, partition)
    local required, excluded = names_in(job.req_nodes), names_in(job.exc_nodes)
    local function count_in(names, kind)
        local count = 0
        for name in pairs(names) do count = count + ((not kind or kind.nodes[name]) and 1 or 0) end
        return count
    end
    local able, named = {}, 0
    for _, kind in ipairs(kinds) do
        local needed = nodes_of_kind(job, kind, partition)
        if needed then
            named = named + count_in(required, kind)
            table.insert(able, { kind = kind, needed = needed, count = kind.count - count_in(excluded, kind) })
        end
    end
    if named < count_in(required) then return nil end
    table.sort(able, function(a, b) return a.needed < b.needed end)
    local available = 0
    for _, kind in ipairs(able) do
        available = available + kind.count
        local needed = math.max(kind.needed, named)
        if needed <= available and needed <= (given(job.max_nodes) or math.huge) then
            local enough = {}
            for _, other in ipairs(able) do
                if other.needed <= needed then table.insert(enough, other.kind) end
            end
            return needed, enough, named
        end
    end
end

return fit
