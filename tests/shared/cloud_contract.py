"""What every kind of cloud must do. A test file gives a subclass and the fixture `rig`."""

import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import pytest

from tigon.clouds.kinds import connect
from tigon.clouds.protocol import BATCH, Cause, Cloud, CloudError, Order, Server, State


@dataclass
class Rig:
    cloud: Cloud
    other: Cloud  # the same cloud, as another cluster uses it
    dead: Cloud  # one whose API does not answer
    order: Order
    stop: Callable[[str], None]
    no_capacity: Callable[[], AbstractContextManager]
    no_quota: Callable[[], AbstractContextManager]
    at_once: tuple[Cause, ...] = (Cause.QUOTA,)  # what it refuses in its answer, and not by a server that fails

    def create(self, cloud=None, node="contract1"):
        order = replace(self.order, node=node, launch=uuid.uuid4().hex)
        return (cloud or self.cloud).create(order), order

    def until(self, server_id, state, cloud=None):
        """For None, until it is gone."""
        deadline = time.monotonic() + 600
        while ((server := (cloud or self.cloud).server(server_id)) and server.state) != state:
            assert time.monotonic() < deadline, server
            assert not (server and server.state is State.FAILED and state), server
            time.sleep(0.3)
        return server


class Contract:
    @pytest.fixture(autouse=True)
    def _swept(self, rig):
        yield
        for cloud in (rig.cloud, rig.other):
            for server in (servers := cloud.servers()):
                cloud.delete(server.id)
            for server in servers:
                rig.until(server.id, None, cloud)

    def test_a_server_is_known_by_its_launch_from_its_creation_to_its_deletion(self, rig):
        made, order = rig.create()
        assert [(s.id, s.node, s.launch) for s in rig.cloud.servers()] == [(made, order.node, order.launch)]
        running = rig.until(made, State.RUNNING)
        assert running.flavour == order.flavour
        assert running.address.count(".") == 3
        assert isinstance(rig.cloud.console(made), str)
        rig.stop(made)
        rig.until(made, State.STOPPED)
        rig.cloud.delete(made)
        rig.until(made, None)
        assert rig.cloud.servers() == []

    def test_a_server_can_be_deleted_while_it_is_built_and_again_once_it_is_gone(self, rig):
        made, _ = rig.create()
        rig.cloud.delete(made)
        rig.until(made, None)
        rig.cloud.delete(made)
        assert (rig.cloud.servers(), rig.cloud.console(made)) == ([], "")

    def test_another_clusters_server_of_the_same_name_is_not_seen(self, rig):
        theirs, _ = rig.create(rig.other)
        assert (rig.cloud.servers(), rig.cloud.server(theirs)) == ([], None)
        assert [server.id for server in rig.other.servers()] == [theirs]

    @pytest.mark.parametrize(("lack", "cause"), [("no_capacity", Cause.CAPACITY), ("no_quota", Cause.QUOTA)])
    def test_a_request_that_cannot_be_met_tells_its_cause_and_all_that_it_left_is_listed(self, rig, lack, cause):
        with getattr(rig, lack)():
            if cause in rig.at_once:
                with pytest.raises(CloudError) as refusal:
                    rig.create()
                made, told = [], [(refusal.value.cause, str(refusal.value))]
            else:
                made = [rig.create(node=f"contract{number}")[0] for number in range(5)]
                told = [(server.cause, server.fault) for server in (rig.until(each, State.FAILED) for each in made)]
        assert {each for each, _ in told} == {cause}
        assert all(words and (cause is Cause.CAPACITY or "quota" in words.lower()) for _, words in told)
        assert sorted(server.id for server in rig.cloud.servers()) == sorted(made)

    def test_an_api_that_is_down_is_an_error_and_never_an_empty_answer(self, rig):
        for call in (rig.dead.servers, lambda: rig.dead.server("any"), lambda: rig.dead.delete("any")):
            with pytest.raises(CloudError) as failure:
                call()
            assert failure.value.cause is Cause.UNANSWERED


class SellerContract(Contract):
    """The rig's order has a purchase. Within the subclass's `unlisted`, a new instance is in no list."""

    def batch(self, rig, count):
        return [replace(rig.order, node=f"batch{number}", launch=uuid.uuid4().hex[:16]) for number in range(count)]

    def test_each_server_of_a_batch_is_its_own_node_and_says_what_it_costs(self, rig):
        orders, before = self.batch(rig, BATCH), time.time()
        made = rig.cloud.buy(orders)
        rig.until(made[-1], State.RUNNING)
        listed = {server.id: server for server in rig.cloud.servers()}
        assert [(listed[each].node, listed[each].launch) for each in made] == [(o.node, o.launch) for o in orders]
        assert {server.purchase for server in listed.values()} == {rig.order.purchase}
        assert all(before - 1 <= server.began <= time.time() for server in listed.values())

    def test_a_request_that_is_repeated_makes_nothing_more(self, rig):
        orders = self.batch(rig, 2)
        made = rig.cloud.buy(orders)
        rig.until(made[-1], State.RUNNING)
        assert rig.cloud.buy(orders) == made
        assert sorted(server.id for server in rig.cloud.servers()) == sorted(made)

    def test_what_is_promised_and_not_yet_listed_outlasts_a_restart(self, rig, tmp_path):
        settings = rig.cloud.settings | {"pending": tmp_path / "pending.json"}
        with self.unlisted(rig):
            made, order = rig.create(connect(settings))
            assert connect(settings).server(made) == Server(
                made, order.node, order.launch, State.BUILDING, flavour=order.flavour
            )
            assert rig.cloud.server(made) is None
        rig.until(made, State.RUNNING, connect(settings))

    def test_every_page_is_read(self, rig):
        made = [rig.create(node=f"paged{number}")[0] for number in range(5)]
        for each in made:
            rig.until(each, State.RUNNING)
        assert sorted(server.id for server in rig.cloud.servers()) == sorted(made)

    def test_on_demand_is_not_spot(self, rig):
        purchase = rig.order.purchase._replace(spot=False)
        made = rig.cloud.create(replace(rig.order, launch=uuid.uuid4().hex, purchase=purchase))
        assert rig.until(made, State.RUNNING).purchase == purchase
