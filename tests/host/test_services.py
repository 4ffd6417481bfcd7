from tigon.host.services import gist


def test_a_daemons_cause_is_shown_however_much_it_says_afterwards():
    def noise(word):
        return [f"error: {word} {'x' * length} underflow" for length in range(60)]

    repeated = [f"job {number} underflow" for number in range(500)]
    shown = gist("\n".join([*noise("early"), "fatal: nonsense", *noise("late"), *repeated])).splitlines()
    assert ("fatal: nonsense" in shown, shown[-1], len(shown)) == (True, "job 0 underflow", 42)
