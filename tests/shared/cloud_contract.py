"""What every kind of cloud must do. A test file gives a subclass and the fixture `rig`."""

import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import pytest

from tigon.clouds.protocol import Cause, Cloud, CloudError, Order, State


@dataclass
class Rig:
    cloud: Cloud
    other: Cloud  # the same cloud, as another cluster uses it
    dead: Cloud  # one whose API does not answer
    order: Order
    stop: Callable[[str], None]
    no_capacity: Callable[[], AbstractContextManager]
    no_quota: Callable[[], AbstractContextManager]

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

    def test_servers_with_no_room_fail_for_that_cause_and_all_are_listed(self, rig):
        with rig.no_capacity():
            made = [rig.create(node=f"contract{number}")[0] for number in range(5)]
            failed = [rig.until(each, State.FAILED) for each in made]
        assert {server.cause for server in failed} == {Cause.CAPACITY}
        assert all(server.fault for server in failed)
        assert sorted(server.id for server in rig.cloud.servers()) == sorted(made)

    def test_a_request_past_the_quota_is_refused_for_that_cause_and_makes_nothing(self, rig):
        with rig.no_quota(), pytest.raises(CloudError, match="Quota exceeded") as refusal:
            rig.create()
        assert refusal.value.cause is Cause.QUOTA
        assert rig.cloud.servers() == []

    def test_an_api_that_is_down_is_an_error_and_never_an_empty_answer(self, rig):
        for call in (rig.dead.servers, lambda: rig.dead.server("any"), lambda: rig.dead.delete("any")):
            with pytest.raises(CloudError) as failure:
                call()
            assert failure.value.cause is Cause.UNANSWERED
