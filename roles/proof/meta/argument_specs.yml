argument_specs:
  main:
    short_description: Run the proof jobs, and print how they went
    options:
      proof_user:
        description: The ordinary user who submits them.
        type: str
      proof_jobs:
        description: The jobs.
        type: list
        elements: dict
      proof_seconds:
        description: How long to wait for them, time in the queue included.
        type: int
