"""Waits are checked only from below, so that a loaded machine cannot fail them."""

import threading
import time

from autoscaler.model import bursts
from autoscaler.runtime.trigger import Trigger


def waited(trigger, at_most=None):
    began = time.monotonic()
    trigger.wait(at_most)
    return time.monotonic() - began


def test_several_rings_during_a_tick_give_exactly_one_more():
    trigger = Trigger()
    trigger.fire()
    trigger.fire()
    trigger.wait()
    assert waited(trigger, 0.3) >= 0.3


def test_no_tick_starts_in_the_middle_of_a_burst_whatever_rang():
    trigger, began = Trigger(), time.monotonic()
    trigger.fire()
    trigger.fire_for_pod()
    trigger.wait()
    assert time.monotonic() - began >= bursts.QUIET


def test_a_burst_that_never_ends_is_cut_off(monkeypatch):
    monkeypatch.setattr(bursts, "QUIET", 3600)
    monkeypatch.setattr(bursts, "LONGEST_GATHERING", 0.2)
    trigger, began = Trigger(), time.monotonic()
    trigger.fire_for_pod()
    trigger.wait()
    assert time.monotonic() - began >= 0.2


def test_a_burst_that_turns_out_whole_ends_the_long_wait(monkeypatch):
    monkeypatch.setattr(bursts, "QUIET", 3600)
    monkeypatch.setattr(bursts, "LONGEST_GATHERING", 3600)
    trigger, rescue = Trigger(), threading.Timer(60, lambda: trigger.stop())
    trigger.fire_for_pod()
    threading.Timer(0.1, trigger.revise_burst, [True]).start()
    rescue.start()
    trigger.wait()
    rescue.cancel()
    assert trigger.hurried and not trigger.stopped


def test_another_pod_restores_the_long_wait():
    trigger, began = Trigger(), time.monotonic()
    trigger.fire_for_pod(is_whole=True)
    trigger.fire_for_pod()
    trigger.wait()
    assert time.monotonic() - began >= bursts.QUIET
    assert not trigger.hurried


def test_stopping_ends_a_wait_that_has_no_limit():
    trigger = Trigger()
    threading.Timer(0.05, trigger.stop).start()
    trigger.wait()
    assert trigger.stopped


def test_a_timer_in_the_far_future_does_not_end_the_loop():
    trigger = Trigger()
    threading.Timer(0.1, trigger.stop).start()
    trigger.wait(1e18)
    assert trigger.stopped
