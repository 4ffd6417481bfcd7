-- Written by Tigon. Admits a real-time job, and leaves word of what it needs for the service that finds it nodes.

local realtime = {}

local WAKE = TIGON_WAKE or "/run/tigon-realtime/wake"
local SLURM_USER = 64030

local function names(list, name)
    return ("," .. (list or ""):lower() .. ","):find("," .. name .. ",", 1, true) ~= nil
end

function realtime.asked(job, rule)
    return rule ~= nil and (names(job.partition, rule.name) or names(job.qos, rule.name))
end

function realtime.may(job, rule)
    return rule.uids[job.user_id] or rule.accounts[(job.account or job.default_account or ""):lower()]
end

-- Changes the job and returns nothing, or returns the refusal.
function realtime.admit(job, rule, given)
    if job.partition and job.partition ~= rule.name then
        return "a real-time job takes no partition but " .. rule.name
    end
    if job.qos and job.qos:lower() ~= rule.name then return "a real-time job takes no QOS but " .. rule.name end
    for _, unfit in ipairs({
        { job.array_inx, "--array" },
        { job.het_job_offset and job.het_job_offset < slurm.NO_VAL, "further components" },
        { job.reservation, "--reservation" },
        { (job.begin_time or 0) > os.time(), "--begin" },
        { given(job.contiguous), "--contiguous" },
        { job.licenses, "--licenses" },
        { (job.immediate or 0) > 0, "--immediate" },
    }) do
        if unfit[1] then return "a real-time job cannot have " .. unfit[2] end
    end
    job.partition, job.qos, job.shared = rule.name, rule.name, 0
end

-- MiB on each node, or nil for all that it has.
local function memory_of(job, kinds, rule)
    if job.min_mem_per_node then return job.min_mem_per_node > 0 and job.min_mem_per_node or nil end
    if not job.min_mem_per_cpu then return not job.mem_per_tres and rule.memory or nil end
    local cpus = 0
    for _, kind in ipairs(kinds) do cpus = math.max(cpus, kind.cpus) end
    return job.min_mem_per_cpu > 0 and job.min_mem_per_cpu * cpus or nil
end

-- The job's begin time is what holds Slurm's own preemption back. Only a service that is alive moves it.
function realtime.defer(job, rule, partition, fit)
    local count, kinds, named = fit.nodes(job, rule.kinds, partition)
    if not count then return "the real-time nodes cannot hold the job" end
    if count > (rule.max_nodes or math.huge) then
        return "the job needs " .. count .. " nodes, and a real-time job may have " .. rule.max_nodes
    end
    local among = {}
    for _, kind in ipairs(kinds) do table.insert(among, kind.folded) end
    if named > 0 then
        if named < count or not job.req_nodes:find("^[%w%[%],._-]+$") then
            return "--nodelist must name all of a real-time job's nodes"
        end
        among = { job.req_nodes }
    end
    local memory = memory_of(job, kinds, rule)
    if rule.pauses and not memory then
        slurm.log_user("no job can be paused for this one, which has all of its nodes' memory. See --mem.")
    end
    job.min_nodes, job.max_nodes, job.req_switch = count, count, 0
    job.admin_comment = string.format("realtime: needs %d of %s with %s", count, table.concat(among, ","),
        memory and string.format("%.0fM", memory) or "all memory")
    job.begin_time = os.time() + rule.fallback_after
    local wake = io.open(WAKE, "w")
    if wake then wake:close() end
end

-- An owner must not bring a job in past the checks above, nor change what the service was told.
function realtime.modify_refusal(job, record, rule, user, given)
    if not rule or user == 0 or user == SLURM_USER then return nil end
    if record.partition ~= rule.name then
        return realtime.asked(job, rule) and "a job cannot become a real-time one: submit it as one" or nil
    end
    if job.partition or job.qos or job.account or job.reservation or job.features or job.req_nodes or job.licenses
        or job.tres_per_node or job.tres_per_job or job.min_mem_per_node or job.min_mem_per_cpu
        or (job.begin_time or 0) > 0 or given(job.min_nodes) or given(job.min_cpus) or given(job.num_tasks) then
        return "what a real-time job asks for cannot be changed: cancel it, and submit another"
    end
end

return realtime
