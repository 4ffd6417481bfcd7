/* Gives sbatch, salloc and srun their --vm options. All that it does with them is to run `tigon vm`, as the user. */
#define _GNU_SOURCE
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(tigon, 1)

#define TIGON "/usr/local/bin/tigon"

static int take(int index, const char *value, int remote);

static struct spank_option options[] = {
    {"vm-image", "IMAGE", "Run the job in a VM: a name from `tigon vm images`, or a file.", 1, 0, take},
    {"vm-stage-in", "PATH,...", "Copy these into /job in a VM from your own image.", 1, 1, take},
    {"vm-stage-out", "DIR", "Copy what such a VM leaves in /job/out to this folder.", 1, 2, take},
    {"vm-save", "NAME", "If the job succeeds, keep the VM's disk as an image of yours.", 1, 3, take},
    {"vm-hibernate", NULL, "When preempted or out of time, save the VM and go on later.", 0, 4, take},
    {"vm-cold", NULL, "Boot the VM, in place of cloning its template.", 0, 5, take},
};

#define OPTIONS ((int)(sizeof options / sizeof *options))

static char *given[OPTIONS]; /* each as `tigon vm` takes it: --image=NAME */

static int take(int index, const char *value, int remote)
{
    int has_value = options[index].has_arg;
    const char *name = options[index].name + strlen("vm-");

    free(given[index]);
    return asprintf(&given[index], "--%s%s%s", name, has_value ? "=" : "", has_value && value ? value : "") < 0;
}

/* The number of words in the command, or 0 for a job with no --vm option. */
static int command(const char **words, const char *verb)
{
    int count = 0;

    words[count++] = TIGON;
    words[count++] = "vm";
    words[count++] = verb;
    for (int index = 0; index < OPTIONS; index++)
        if (given[index])
            words[count++] = given[index];
    return count > 3 ? count : 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    for (int index = 0; index < OPTIONS; index++)
        spank_option_register(spank, &options[index]);
    return 0;
}

/* The controller cannot see a user's files, so they are checked where the job is submitted. */
int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    const char *words[OPTIONS + 4] = {NULL};
    pid_t child;
    int status;

    if (spank_remote(spank) || !command(words, "check"))
        return 0;
    if (posix_spawn(&child, TIGON, NULL, NULL, (char **)words, environ) || waitpid(child, &status, 0) < 0) {
        slurm_error("VM jobs are not set up on this host. Use a login node that site.yml has set up for them.");
        exit(1);
    }
    if (status)
        exit(1);
    return 0;
}

/* Slurm has become the user by now. It goes on after an optional plugin's error, so a failure here exits. */
int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    const char *words[OPTIONS + 6] = {NULL};
    int count = command(words, "task");
    uint32_t step;

    if (!count)
        return 0;
    spank_setenv(spank, "TIGON_VM_PLUGIN", "1", 1); /* without it, the task prolog fails the task */
    if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS)
        _exit(1);
    if (step == SLURM_EXTERN_CONT || step == SLURM_INTERACTIVE_STEP)
        return 0;
    if (step == SLURM_BATCH_SCRIPT)
        words[count++] = "--batch";
    words[count++] = "--";
    if (spank_prepend_task_argv(spank, count, words) != ESPANK_SUCCESS)
        _exit(1);
    return 0;
}
