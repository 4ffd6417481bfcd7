-- Written by Tigon. What the task prolog must know about a batch job, and only its submission shows.
-- A job that another has submitted comes with that one's variables, so each of these is set anew.

local environment = {}

-- Slurm appends to every output file, and the prolog empties those of a job that has not run before.
function environment.for_output(job)
    local given = job.environment
    given.TIGON_SUBMITTED = tostring(os.time())
    if given.SLURM_RESTART_COUNT then given.SLURM_RESTART_COUNT = "0" end
    -- The same to srun. The single letter is then Slurm's sign that this job has an --open-mode of its own.
    local mode = ({ a = "append", t = "truncate" })[given.SLURM_OPEN_MODE or ""]
    if mode then given.SLURM_OPEN_MODE = mode end
end

-- The #PBS lines before the first command. A script that has #SBATCH lines too knows that it may meet Slurm.
local function directives(script)
    local found = {}
    for line in script:gmatch("[^\n]+") do
        if line:find("^#SBATCH") then return nil end
        if line:find("^#PBS%s") then table.insert(found, line) end
        if line:find("^%s*[^#%s]") then break end
    end
    return found[1] and table.concat(found, " ") .. " "
end

local function file_of(job, path)
    path = path:gsub("%${PBS_JOBID}", "%%j"):gsub("%$PBS_JOBID", "%%j")
    local shared = job.array_inx and not path:find("%%%d*[ajJ]") and not path:find("^/dev/")
    return shared and path .. "-%a" or path
end

function environment.for_torque(job)
    local given = job.environment
    local by_qsub, lines = given.TIGON_TORQUE == "qsub", directives(job.script)
    if not by_qsub and not lines then
        if given.TIGON_TORQUE then given.TIGON_TORQUE = "inherited" end
        return
    end
    given.TIGON_TORQUE, given.PBS_O_WORKDIR = "submitted", job.work_dir
    given.TIGON_TORQUE_ARRAY = job.array_inx and "yes" or ""
    if job.std_out then job.std_out = file_of(job, job.std_out) end
    if job.std_err then job.std_err = file_of(job, job.std_err) end
    -- sbatch passes over this directive.
    if not by_qsub and job.requeue ~= 1 and lines:find("%s%-r%s*n%s") then job.requeue = 0 end
end

return environment
