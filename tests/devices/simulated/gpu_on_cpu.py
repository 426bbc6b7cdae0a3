"""Runs a GPU kernel's LLVM text on this processor.

Each thread becomes a coroutine that stops at every shuffle and barrier. A launch fails if the
threads of a block stop at different ones, or if an access is less aligned than it claims.
"""

import ctypes
import re

from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.target import host

THREADS, FRAME_BYTES = 256, 1 << 15
REGISTERS = "i32 %tid.x, i32 %ctaid.x, i32 %ctaid.y, i32 %nctaid.y"
FAULTS = {1: "an access is misaligned", 2: "threads wait in different places"}
# A GPU converts float16 itself, whichever processor OARS_TARGET names for the host's kernels.
FEATURES = "" if host().converts_float16 else '"target-features"="+f16c"'

DRIVER = f"""
@exchange = internal global [{THREADS} x i32] zeroinitializer
@waits = internal global [{THREADS} x i32] zeroinitializer
@faults = internal global i32 0

define internal void @report(i1 %is_wrong, i32 %fault) {{
  %old = load i32, ptr @faults
  %new = select i1 %is_wrong, i32 %fault, i32 %old
  store i32 %new, ptr @faults
  ret void
}}

define internal void @check(ptr %pointer, i64 %alignment) {{
  %address = ptrtoint ptr %pointer to i64
  %over = urem i64 %address, %alignment
  %is_wrong = icmp ne i64 %over, 0
  call void @report(i1 %is_wrong, i32 1)
  ret void
}}

define internal void @put(ptr %array, i32 %thread, i32 %value) {{
  %slot = getelementptr i32, ptr %array, i32 %thread
  store i32 %value, ptr %slot
  ret void
}}

define internal i32 @partner(ptr %array, i32 %thread, i32 %distance) {{
  %other = xor i32 %thread, %distance
  %slot = getelementptr i32, ptr %array, i32 %other
  %value = load i32, ptr %slot
  ret i32 %value
}}

define i32 @block(ptr %table, ptr %frames, i32 %x, i32 %y, i32 %rows) {{
entry:
  store i32 0, ptr @faults
  br label %turn
turn:
  %count = phi i32 [0, %entry], [%next, %stopped]
  %thread = urem i32 %count, {THREADS}
  %frame = getelementptr [{FRAME_BYTES} x i8], ptr %frames, i32 %thread
  %is_new = icmp ult i32 %count, {THREADS}
  br i1 %is_new, label %start, label %resume
start:
  call ptr @kernel(ptr %table, ptr %frame, i32 %thread, i32 %x, i32 %y, i32 %rows)
  br label %stopped
resume:
  call void @llvm.coro.resume(ptr %frame)
  br label %stopped
stopped:
  %own = call i32 @partner(ptr @waits, i32 %thread, i32 0)
  %first = load i32, ptr @waits
  %differs = icmp ne i32 %own, %first
  call void @report(i1 %differs, i32 2)
  %next = add i32 %count, 1
  %is_last = icmp eq i32 %thread, {THREADS - 1}
  %has_ended = icmp eq i32 %own, 0
  %is_over = and i1 %is_last, %has_ended
  %leaves = or i1 %is_over, %differs
  br i1 %leaves, label %done, label %turn
done:
  %faults = load i32, ptr @faults
  ret i32 %faults
}}
"""


def as_coroutine(source):
    lines, block, last_piece = [], "entry", {}

    def wait():
        number = len(lines)
        last_piece[block] = f"resumed{number}"
        lines.append(f"""call void @put(ptr @waits, i32 %tid.x, i32 {number})
            %how{number} = call i8 @llvm.coro.suspend(token none, i1 false)
            switch i8 %how{number}, label %suspended [i8 0, label %resumed{number}]
            resumed{number}:""")

    for line in re.sub(r"addrspace\(\d\)", "", source).splitlines():
        line = re.sub(r"addrspacecast ptr +(\S+) to ptr", r"bitcast ptr \1 to ptr", line)
        line = re.sub(r"call i32 @llvm.nvvm.read.ptx.sreg.(\S+)\(\)", r"add i32 0, %\1", line)
        if found := re.search(r"(?:load|store) .*ptr (%\w+), align (\d+)", line):
            lines.append("call void @check(ptr {}, i64 {})".format(*found.groups()))
            line = line.rpartition(", align")[0] + ", align 1"
        if line.startswith("define"):
            head = f"define internal ptr @kernel(ptr %table, ptr %frame, {REGISTERS})"
            lines.append(f"{head} presplitcoroutine {FEATURES} {{")
        elif found := re.match(
            r"\s*(%\w+) = .*shfl.sync.bfly.i32\(i32 -1, i32 (\S+), i32 (\d+)", line
        ):
            result, word, distance = found.groups()
            lines.append(f"call void @put(ptr @exchange, i32 %tid.x, i32 {word})")
            wait()
            lines.append(f"{result} = call i32 @partner(ptr @exchange, i32 %tid.x, i32 {distance})")
            wait()
        elif "call void @llvm.nvvm.barrier0" in line:
            wait()
        elif line == "entry:":
            lines.append("""entry:
                %id = call token @llvm.coro.id(i32 64, ptr null, ptr null, ptr null)
                %handle = call ptr @llvm.coro.begin(token %id, ptr %frame)""")
        elif line.strip() == "ret void":
            lines.append("""call void @put(ptr @waits, i32 %tid.x, i32 0)
                call i8 @llvm.coro.suspend(token none, i1 true)
                br label %suspended
                suspended:
                call void @llvm.coro.end(ptr %handle, i1 false, token none)
                ret ptr %handle""")
        elif "@llvm.nvvm" not in line:
            block = line[:-1] if line.endswith(":") else block
            lines.append(line)
    text = "\n".join(lines)
    return re.sub(r"(?<=, %)\w+(?=\])", lambda label: last_piece.get(label[0], label[0]), text)


_frames = ctypes.create_string_buffer(THREADS * FRAME_BYTES + 64)


class Kernel:
    def __init__(self, source):
        self.code = Code(as_coroutine(source) + DRIVER, "block")
        self.table_bytes = 8 * int(re.search(r"byval\(\[(\d+)", source)[1])
        types = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_int
        self.block = ctypes.PYFUNCTYPE(ctypes.c_int, *types)(self.code.address)

    def launch(self, blocks, table):
        assert len(table) == self.table_bytes <= 4096
        assert 0 < blocks[0] < 1 << 31 and 0 < blocks[1] < 1 << 16
        frames = ctypes.addressof(_frames) + -ctypes.addressof(_frames) % 64
        for y in range(blocks[1]):
            for x in reversed(range(blocks[0])):  # no order is promised
                fault = self.block(table, frames, x, y, blocks[1])
                assert not fault, FAULTS[fault]
