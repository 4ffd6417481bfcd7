-- Written by Tigon. With JobFileAppend, srun would never empty its output files. It does, except in a requeued job.

function slurm_cli_pre_submit(options, component)
    local requeued = (tonumber(os.getenv("SLURM_RESTART_COUNT") or "") or 0) > 0
    if options.type == "srun" and component == 0 and not requeued and not options["open-mode"] then
        options["open-mode"] = "truncate"
    end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults() return slurm.SUCCESS end

function slurm_cli_post_submit() return slurm.SUCCESS end
