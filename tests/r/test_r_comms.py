"""Comms in R, through IRkernel's comm manager."""

import pytest

pytestmark = pytest.mark.r


def published(kernel, msg_type, **content):
    messages = kernel.wait_idle(kernel.send(msg_type, {"data": {}, **content}))
    return [(m["msg_type"], m["content"]["data"]) for m in messages if m["msg_type"] != "status"]


def test_a_comm_from_the_frontend(r):
    assert r.request("comm_info_request").reply["comms"] == {}
    assert published(r, "comm_open", comm_id="a", target_name="sum") == [("comm_close", {})]

    r.run("""
        IRkernel::comm_manager()$register_target("sum", function(comm, data) {
          comm$on_msg(function(data) comm$send(list(total = sum(data$numbers))))
        })""").ok()
    assert published(r, "comm_open", comm_id="b", target_name="sum") == []
    assert r.request("comm_info_request").reply["comms"] == {"b": {"target_name": "sum"}}
    assert r.request("comm_info_request", {"target_name": "other"}).reply["comms"] == {}
    answers = published(r, "comm_msg", comm_id="b", data={"numbers": [1, 2.5]})
    assert answers == [("comm_msg", {"total": 3.5})]

    published(r, "comm_close", comm_id="b")
    assert r.request("comm_info_request").reply["comms"] == {}


def test_a_comm_from_r(workspace):
    code = "IRkernel::comm_manager()$new_comm('chart', 'c')$open(list(n = 1:2))"
    (opened,) = workspace.start(language="r").run(code).ok().contents("comm_open")
    assert opened == {"comm_id": "c", "target_name": "chart", "data": {"n": [1, 2]}}
