-- Written by Tigon. Sends a job with --vm-image to nodes that can hold its VM, or says why none can.

local vm = {}

local OPTION = "^_SLURM_SPANK_OPTION_tigon_vm_([%w_]+)="

-- The job's --vm options as a set, or that it is a virtual cluster, or nil if it runs on bare metal.
function vm.options(job)
    if (job.comment or ""):find("^tigon%-cluster ") then return { cluster = true } end
    local options = {}
    for _, entry in pairs(job.spank_job_env or {}) do
        options[entry:match(OPTION) or ""] = true
    end
    return options.image and options or nil
end

local function asks_for(job, resource)
    return ("," .. (job.tres_per_node or "") .. ","):find(",gres[/:]" .. resource .. "[:=,]") ~= nil
end

local function memory_lacking(job, kind, planned, cost, given, cluster)
    local tasks = cluster and 1 or given(job.num_tasks) or given(job.ntasks_per_node) or 1
    local cpus = math.max(tasks * (given(job.cpus_per_task) or 1), given(job.pn_min_cpus) or 1)
    cpus = kind.vm.whole and not cluster and kind.cpus or math.ceil(cpus / kind.threads) * kind.threads
    local each = job.min_mem_per_cpu or (not job.mem_per_tres and planned.memory_per_cpu)
    local memory = job.min_mem_per_node or (each and each * cpus) or 0 -- 0 is all that the node has
    local least = kind.vm.least + cost * cpus
    if memory > 0 and memory < least then
        return "a VM with " .. cpus .. " CPU(s) needs at least --mem=" .. least .. "M"
    end
end

-- The first kind of node in a partition that suits, or nil and why none does. Those that share come first.
local function suited(job, planned, partition, plan, fit, cluster)
    local why_not = fit.refusal(job, planned, partition)
    if why_not then return nil, why_not end
    local able = {}
    for _, kind in ipairs(cluster and select(2, fit.nodes(job, planned.kinds, partition)) or {}) do able[kind] = true end
    for _, kind in ipairs(planned.kinds) do
        if cluster and not able[kind] then
            why_not = why_not or "its hypervisors cannot hold so many VMs of that size"
        elseif not cluster and fit.nodes(job, { kind }, partition) ~= 1 then
            why_not = why_not or "no hypervisor there can hold the job on one node"
        elseif fit.wants_gpus(job) and not kind.vm.passthrough then
            why_not = "its hypervisors do not give GPUs to VMs"
        elseif asks_for(job, "vf") and not kind.vm.sriov then
            why_not = "its hypervisors have no SR-IOV functions"
        else
            why_not = memory_lacking(job, kind, planned, plan.cost_per_cpu, fit.given, cluster)
            if not why_not then return kind end
        end
    end
    return nil, why_not
end

local function candidates(job, plan, gpus)
    if not job.partition then return gpus and plan.order_with_gpus or plan.order end
    local names = {}
    for name in job.partition:gmatch("[^,]+") do table.insert(names, name) end
    return names
end

local function append(text, separator, more)
    return text and text ~= "" and text .. separator .. more or more
end

-- Changes the job and returns nothing, or returns the refusal.
function vm.place(job, options, partitions, plan, fit)
    if not plan then return "this cluster has no hypervisors" end
    local gpus = fit.wants_gpus(job)
    if not options.cluster and (fit.given(job.min_nodes) or 1) > 1 then
        return "a VM runs on one node. For several, see: tigon vm cluster"
    end
    if options.hibernate then
        if gpus or asks_for(job, "vf") then return "a VM with a GPU or an SR-IOV function cannot hibernate" end
        if not job.script then return "--vm-hibernate is for sbatch" end
        if job.requeue == 0 then return "--vm-hibernate needs a job that may be requeued" end
    end
    local reasons, chosen, kind = {}, {}, nil
    for _, name in ipairs(candidates(job, plan, gpus)) do
        local found, why_not = nil, "it has no hypervisors"
        if plan.partitions[name] then
            found, why_not = suited(job, plan.partitions[name], partitions[name], plan, fit, options.cluster)
        end
        if found and (not kind or (job.partition and found.vm.pool == kind.vm.pool)) then
            kind = kind or found
            table.insert(chosen, name)
        elseif found and job.partition and not options.hibernate and not found.vm.whole then
            table.insert(chosen, name)
        elseif not found then
            table.insert(reasons, name .. ": " .. why_not)
        end
    end
    if not kind then return "no partition can run this VM (" .. table.concat(reasons, "; ") .. ")" end
    if job.partition or not job.reservation then job.partition = table.concat(chosen, ",") end
    if not options.cluster then job.min_nodes, job.max_nodes = 1, 1 end
    -- A hibernated VM needs the processors that it had, which only its own pool is sure to have.
    local feature = kind.vm.whole and "tigon-vm" or "tigon-vm-shared"
    if options.hibernate then feature = kind.vm.pool .. "&tigon-vm" end
    job.features = append(job.features, "&", feature)
    if kind.vm.whole then job.shared = 0 end
    if options.hibernate then job.requeue = 1 end
    if gpus and not asks_for(job, "vfio") then job.tres_per_node = append(job.tres_per_node, ",", "gres/vfio:1") end
end

return vm
