import sys

if sys.argv[1:2] == ["srun"]:
    from . import srun

    sys.exit(srun.main(sys.argv[2:]))
else:
    from . import agent

    agent.main()
