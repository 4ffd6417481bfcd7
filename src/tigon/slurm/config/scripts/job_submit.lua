-- Written by Tigon. Runs the site's own submit rules, then places a job that names no partition.

local folder = TIGON_FOLDER or "/etc/slurm"
local plan = dofile(folder .. "/routing.lua")
local fit = dofile(folder .. "/job_fit.lua")
local vm = dofile(folder .. "/job_vm.lua")
local realtime = dofile(folder .. "/job_realtime.lua")
local environment = dofile(folder .. "/job_environment.lua")

local NOT_AVAILABLE = 2014 -- Slurm prints: Requested node configuration is not available
local DENIED = 2002 -- Access/permission denied

-- Each of the site's files is a job_submit.lua of its own, so each gets its own globals.
local site_rules = {}
for index = 1, plan.site_rules do
    site_rules[index] = setmetatable({}, { __index = function(_, name)
        if name ~= "slurm_job_submit" and name ~= "slurm_job_modify" then return _G[name] end
    end })
    setfenv(assert(loadfile(folder .. "/site-submit-" .. index .. ".lua")), site_rules[index])()
end

local function ask_site(hook, ...)
    for index, rules in ipairs(site_rules) do
        if rules[hook] then
            local ran, answer = pcall(rules[hook], ...)
            if not ran then
                -- Slurm, too, lets a job through when its script fails.
                slurm.log_error("site submit rule %d: %s", index, tostring(answer))
            elseif answer and answer ~= slurm.SUCCESS then
                return answer
            end
        end
    end
    return slurm.SUCCESS
end

-- The number of nodes that the job needs under this rule, or nil and the reason why not.
local function try(rule, job, partition)
    local planned = plan.partitions[rule.partition]
    local refusal = fit.refusal(job, planned, partition)
    if refusal then return nil, refusal end
    local nodes = fit.nodes(job, planned.kinds, partition)
    if not nodes then return nil, "its nodes cannot hold the job" end
    local least = math.max(rule.min_nodes or 1, fit.given(partition.min_nodes) or 1)
    local most = math.min(rule.max_nodes or math.huge, fit.given(partition.max_nodes) or math.huge)
    if nodes < least then return nil, "it is for " .. least .. " nodes or more" end
    if nodes > most then return nil, "the job needs " .. nodes .. " of its nodes, and may have " .. most end
    return nodes
end

local function route(job, partitions)
    local gpus, reasons = fit.wants_gpus(job), {}
    for _, rule in ipairs(plan.rules) do
        if rule.gpus == gpus then
            local nodes, why_not = try(rule, job, partitions[rule.partition])
            if nodes then
                job.partition = rule.partition
                if rule.max_nodes and (fit.given(job.max_nodes) or math.huge) > rule.max_nodes then
                    job.max_nodes = rule.max_nodes -- or Slurm might spread its tasks further
                end
                slurm.log_user("routed to partition %s (%s%s)", rule.partition,
                    nodes == 1 and "one node" or nodes .. " nodes", gpus and ", GPUs" or "")
                return
            end
            table.insert(reasons, rule.partition .. ": " .. why_not)
        end
    end
    if #reasons > 0 then
        slurm.log_user("left in the default partition, since no other suits the job (%s)", table.concat(reasons, "; "))
    end
end

-- A job that names a partition which is on its way out would keep it there.
local function redirect(job, partitions)
    local names, open, seen = {}, {}, {}
    for name in job.partition:gmatch("[^,]+") do
        if plan.successors[name] then
            slurm.log_user("partition %s is now %s", name, plan.successors[name])
            name = plan.successors[name]
        end
        if not seen[name] then
            seen[name] = table.insert(names, name) or true
            -- The lowest bit of its state says whether it takes submissions.
            if not partitions[name] or partitions[name].state_up % 2 == 1 then table.insert(open, name) end
        end
    end
    job.partition = table.concat(#open > 0 and open or names, ",")
end

-- Slurm's commands show only the partition that a job runs in, yet a reconfigure fails it if any that it named is gone.
local function tell_partition_lists()
    local lists = {}
    for id, job in pairs(slurm.jobs) do
        if job.job_state ~= 0 then table.insert(lists, id .. "=" .. (job.partition or "")) end -- 0 is pending
    end
    slurm.log_user("tigon-lists %s", table.concat(lists, " "))
    return slurm.ERROR
end

-- An interactive job cannot be requeued, so the reconciler gets a moment to keep it off nodes that it may not buy.
local function await_budget(job)
    if job.script or (job.immediate or 0) > 0 or (job.begin_time or 0) > 0 or job.admin_comment ~= "-" then return end
    for name in ((job.partition or "") .. ","):gmatch("([^,]*),") do
        if plan.budgeted[name] then
            job.begin_time, job.admin_comment = os.time() + 15, "cloud: the budget is being checked"
            local wake = io.open(TIGON_WAKE or "/run/tigon-cloud/wake", "w")
            if wake then wake:close() end
            return
        end
    end
end

local function refuse(code, why)
    slurm.log_user("%s", why)
    return code
end

-- Whoever has left an account stays in it, so that the usage is kept. A QOS's limits would override a bar by limits.
local function has_left(job)
    if job.assoc_comment ~= "tigon-retired" then return end
    return "you are no longer a member of the account " .. (job.account or job.default_account or "")
end

function slurm_job_submit(job, partitions, user)
    if user == 0 and job.name == "tigon-partition-lists" then return tell_partition_lists() end
    if job.script and job.environment then
        if plan.empties_output then environment.for_output(job) end
        environment.for_torque(job)
    end
    local answer = ask_site("slurm_job_submit", job, partitions, user)
    if plan.notes and not job.admin_comment then job.admin_comment = "-" end -- or squeue would show "(null)"
    if job.partition then redirect(job, partitions) end
    if answer ~= slurm.SUCCESS then return answer end
    if has_left(job) then return refuse(DENIED, has_left(job)) end
    local options, urgent = vm.options(job), realtime.asked(job, plan.realtime)
    if urgent and not realtime.may(job, plan.realtime) then
        return refuse(DENIED, "you may not submit real-time jobs, or not with this account")
    end
    local refusal = (urgent and realtime.admit(job, plan.realtime, fit.given))
        or (options and vm.place(job, options, partitions, plan.vm, fit))
        or (urgent and realtime.defer(job, plan.realtime, partitions[plan.realtime.name] or {}, fit))
    if refusal then return refuse(NOT_AVAILABLE, refusal) end
    -- A reservation brings its own partition.
    if not options and not job.partition and not job.reservation then route(job, partitions) end
    if plan.budgeted then await_budget(job) end
    return answer
end

function slurm_job_modify(job, record, partitions, user)
    local refusal = realtime.modify_refusal(job, record, plan.realtime, user, fit.given)
        or (job.account and has_left(job))
    if refusal then return refuse(DENIED, refusal) end
    return ask_site("slurm_job_modify", job, record, partitions, user)
end

return slurm.SUCCESS
