"""What a package needs to add a device of its own. docs/devices.md has an example."""

from oars.engine.core.devices import Device, DeviceArray

__all__ = ["Device", "DeviceArray"]
