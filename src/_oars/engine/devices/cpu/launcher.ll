; Runs a kernel's tasks on a pool of threads that never touch Python objects or the GIL.
;
; Each thread has a queue: a range of tasks, claimed by counting `left` down. It drains its own
; and then the others', so a sleeping or descheduled thread delays nothing that it has not begun.
; The job's fields are read only after a claim, and they cannot change until that task is done.

%Queue = type {
  i64, ; 0 left
  i64, ; 1 end of the range
  i64, ; 2 asleep
  ptr, ; 3 the lock that it sleeps on
  ptr, ; 4 its pool
  i64, ; 5 its number
  ptr, ; 6 its worker's scratch
  [9 x i64]
}
%Pool = type {
  i64, ; 0 threads
  i64, ; 1 started
  i64, ; 2 busy
  ptr, ; 3 kernel
  ptr, ; 4 table
  ptr, ; 5 buffers
  [10 x i64],
  i64, ; 7 tasks done
  i64, ; 8 gave up
  [14 x i64],
  [0 x %Queue]
}
%Caller = type {
  ptr, ; 0 its thread's state, once it has released the GIL
  i1,  ; 1 whether it has the pool
  i64, ; 2 how many of the pool's threads it may use
  ptr, ; 3 its scratch
  ptr  ; 4 its pointers, if they are too many for the stack
}

declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyBool_FromLong(i64)
declare ptr @PyErr_NoMemory()
declare ptr @PyMem_Malloc(i64)
declare void @PyMem_Free(ptr)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)
declare i64 @PyThread_start_new_thread(ptr, ptr)
declare ptr @PyThread_tss_get(ptr)
declare i32 @$YIELD()
declare ptr @malloc(i64)
@limit_key = external global i8
@spare_scratch = internal global ptr null ; a list, linked through each block's first word

define internal ptr @data(ptr %array) alwaysinline {
  %field = getelementptr i8, ptr %array, i64 $DATA_OFFSET
  %data = load ptr, ptr %field
  ret ptr %data
}

define internal ptr @nth_data(ptr %arrays, i64 %n) alwaysinline {
  %field = getelementptr ptr, ptr %arrays, i64 %n
  %array = load ptr, ptr %field
  %data = call ptr @data(ptr %array)
  ret ptr %data
}

; A worker keeps its scratch. A caller borrows one for each launch, so that a Python thread leaves
; none behind when it ends. The GIL guards the list. Returns null if there is no memory.
define internal ptr @borrow_scratch() nounwind {
entry:
  %spare = load ptr, ptr @spare_scratch
  %none = icmp eq ptr %spare, null
  br i1 %none, label %allocate, label %reuse
reuse:
  %next = load ptr, ptr %spare
  store ptr %next, ptr @spare_scratch
  ret ptr %spare
allocate:
  %block = call ptr @malloc(i64 $SCRATCH_BYTES)
  %raised = getelementptr i8, ptr %block, i64 63
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %raised, i64 -64)
  ret ptr %aligned
}

define internal void @return_scratch(ptr %scratch) nounwind {
  %next = load ptr, ptr @spare_scratch
  store ptr %next, ptr %scratch
  store ptr %scratch, ptr @spare_scratch
  ret void
}

define internal void @drain(ptr %pool, i64 %own, ptr %scratch) nounwind {
entry:
  %threads = load i64, ptr %pool
  br label %next_queue
next_queue:
  %visited = phi i64 [0, %entry], [%visited1, %emptied]
  %done0 = phi i64 [0, %entry], [%done, %emptied]
  %unwrapped = add i64 %own, %visited
  %number = urem i64 %unwrapped, %threads
  %queue = getelementptr %Pool, ptr %pool, i64 0, i32 10, i64 %number
  br label %look
look:
  %done = phi i64 [%done0, %next_queue], [%done, %claim], [%done1, %run], [%done1, %give_up]
  %left = load atomic i64, ptr %queue acquire, align 8
  %some = icmp sgt i64 %left, 0
  br i1 %some, label %claim, label %emptied
claim:
  %fewer = sub i64 %left, 1
  %outcome = cmpxchg ptr %queue, i64 %left, i64 %fewer acquire acquire
  %won = extractvalue {i64, i1} %outcome, 1
  br i1 %won, label %run, label %look
run:
  %end_field = getelementptr %Queue, ptr %queue, i64 0, i32 1
  %end = load i64, ptr %end_field
  %task = sub i64 %end, %left
  %kernel_field = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %table_field = getelementptr %Pool, ptr %pool, i64 0, i32 4
  %buffers_field = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %kernel = load ptr, ptr %kernel_field
  %table = load ptr, ptr %table_field
  %buffers = load ptr, ptr %buffers_field
  %status = call i32 %kernel(ptr %table, ptr %buffers, i64 %task, ptr %scratch)
  %done1 = add i64 %done, 1
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %look, label %give_up
give_up:
  %gave_up = getelementptr %Pool, ptr %pool, i64 0, i32 8
  store atomic i64 1, ptr %gave_up monotonic, align 8
  br label %look
emptied:
  %visited1 = add i64 %visited, 1
  %more = icmp slt i64 %visited1, %threads
  br i1 %more, label %next_queue, label %report
report:
  %total = getelementptr %Pool, ptr %pool, i64 0, i32 7
  %ignored = atomicrmw add ptr %total, i64 %done release
  ret void
}

define internal void @work(ptr %queue) nounwind {
entry:
  %asleep = getelementptr %Queue, ptr %queue, i64 0, i32 2
  %lock_field = getelementptr %Queue, ptr %queue, i64 0, i32 3
  %pool_field = getelementptr %Queue, ptr %queue, i64 0, i32 4
  %number_field = getelementptr %Queue, ptr %queue, i64 0, i32 5
  %scratch_field = getelementptr %Queue, ptr %queue, i64 0, i32 6
  %lock = load ptr, ptr %lock_field
  %pool = load ptr, ptr %pool_field
  %scratch = load ptr, ptr %scratch_field
  %number = load i64, ptr %number_field
  br label %spin
spin:
  %spins = phi i64 [0, %entry], [0, %run], [%spins1, %wait], [0, %recheck], [0, %sleep]
  %left = load atomic i64, ptr %queue acquire, align 8
  %some = icmp sgt i64 %left, 0
  br i1 %some, label %run, label %wait
run:
  call void @drain(ptr %pool, i64 %number, ptr %scratch)
  br label %spin
wait:
  call void @relax(i64 %spins)
  %spins1 = add i64 %spins, 1
  %patient = icmp slt i64 %spins1, $SPINS
  br i1 %patient, label %spin, label %announce
announce:
  store atomic i64 1, ptr %asleep seq_cst, align 8
  %late = load atomic i64, ptr %queue seq_cst, align 8
  %arrived = icmp sgt i64 %late, 0
  br i1 %arrived, label %recheck, label %sleep
recheck:
  ; Whoever clears the flag decides: if the launcher did, it also releases the lock.
  %was = atomicrmw xchg ptr %asleep, i64 0 seq_cst
  %mine = icmp eq i64 %was, 1
  br i1 %mine, label %spin, label %sleep
sleep:
  %locked = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %spin
}

; Now and then, let another process have the core.
define internal void @relax(i64 %spins) alwaysinline {
  %phase = and i64 %spins, 255
  %due = icmp eq i64 %phase, 255
  br i1 %due, label %yield, label %pause
yield:
  %ignored = call i32 @$YIELD()
  ret void
pause:
  $PAUSE
  ret void
}

define internal void @start(ptr %pool) nounwind {
entry:
  %threads = load i64, ptr %pool
  br label %next
next:
  %number = phi i64 [1, %entry], [%number1, %create]
  %scratch = call ptr @borrow_scratch()
  %none = icmp eq ptr %scratch, null
  br i1 %none, label %done, label %create ; the others will drain the queues that have no worker
create:
  %queue = getelementptr %Pool, ptr %pool, i64 0, i32 10, i64 %number
  %lock_field = getelementptr %Queue, ptr %queue, i64 0, i32 3
  %pool_field = getelementptr %Queue, ptr %queue, i64 0, i32 4
  %number_field = getelementptr %Queue, ptr %queue, i64 0, i32 5
  %scratch_field = getelementptr %Queue, ptr %queue, i64 0, i32 6
  %lock = call ptr @PyThread_allocate_lock()
  %locked = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  store ptr %lock, ptr %lock_field
  store ptr %pool, ptr %pool_field
  store i64 %number, ptr %number_field
  store ptr %scratch, ptr %scratch_field
  %thread = call i64 @PyThread_start_new_thread(ptr @work, ptr %queue)
  %number1 = add i64 %number, 1
  %more = icmp slt i64 %number1, %threads
  br i1 %more, label %next, label %done
done:
  ret void
}

; Only the first `threads` queues get tasks, and a worker wakes for no queue but its own.
define internal i64 @share(
  ptr %pool, i64 %threads, ptr %kernel, ptr %table, ptr %buffers, i64 %tasks, ptr %scratch
) nounwind {
entry:
  %kernel_field = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %table_field = getelementptr %Pool, ptr %pool, i64 0, i32 4
  %buffers_field = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %total = getelementptr %Pool, ptr %pool, i64 0, i32 7
  %gave_up = getelementptr %Pool, ptr %pool, i64 0, i32 8
  store ptr %kernel, ptr %kernel_field
  store ptr %table, ptr %table_field
  store ptr %buffers, ptr %buffers_field
  store atomic i64 0, ptr %total monotonic, align 8
  store atomic i64 0, ptr %gave_up monotonic, align 8
  br label %deal
deal:
  %number = phi i64 [0, %entry], [%number1, %dealt]
  %begin = phi i64 [0, %entry], [%end, %dealt]
  %number1 = add i64 %number, 1
  %scaled = mul i64 %tasks, %number1
  %raised = add i64 %scaled, %threads
  %rounded_up = sub i64 %raised, 1
  %end = udiv i64 %rounded_up, %threads
  %count = sub i64 %end, %begin
  %queue = getelementptr %Pool, ptr %pool, i64 0, i32 10, i64 %number
  %end_field = getelementptr %Queue, ptr %queue, i64 0, i32 1
  store i64 %end, ptr %end_field
  store atomic i64 %count, ptr %queue seq_cst, align 8
  %some = icmp sgt i64 %count, 0
  br i1 %some, label %check, label %dealt
check:
  %asleep = getelementptr %Queue, ptr %queue, i64 0, i32 2
  %was = atomicrmw xchg ptr %asleep, i64 0 seq_cst
  %sleeping = icmp eq i64 %was, 1
  br i1 %sleeping, label %wake, label %dealt
wake:
  %lock_field = getelementptr %Queue, ptr %queue, i64 0, i32 3
  %lock = load ptr, ptr %lock_field
  call void @PyThread_release_lock(ptr %lock)
  br label %dealt
dealt:
  %more = icmp slt i64 %number1, %threads
  br i1 %more, label %deal, label %help
help:
  call void @drain(ptr %pool, i64 0, ptr %scratch)
  br label %await
await:
  %spins = phi i64 [0, %help], [%spins1, %wait]
  %done = load atomic i64, ptr %total acquire, align 8
  %finished = icmp eq i64 %done, %tasks
  br i1 %finished, label %return, label %wait
wait:
  call void @relax(i64 %spins)
  %spins1 = add i64 %spins, 1
  br label %await
return:
  %status = load atomic i64, ptr %gave_up monotonic, align 8
  ret i64 %status
}

define internal i64 @alone(
  ptr %kernel, ptr %table, ptr %buffers, i64 %tasks, ptr %scratch
) nounwind {
entry:
  br label %next
next:
  %task = phi i64 [0, %entry], [%task1, %next]
  %before = phi i32 [0, %entry], [%any, %next]
  %status = call i32 %kernel(ptr %table, ptr %buffers, i64 %task, ptr %scratch)
  %any = or i32 %before, %status
  %task1 = add i64 %task, 1
  %more = icmp slt i64 %task1, %tasks
  br i1 %more, label %next, label %done
done:
  %result = zext i32 %any to i64
  ret i64 %result
}

; Runs one job on the buffers that follow it in `pointers`. The job holds the kernel's address, the
; number of tasks, and then the kernel's table. Returns whether the kernel gave up.
;
; The first job of several tasks releases the GIL, and takes the pool if that is free, until `leave`.
define internal i64 @execute(ptr %pool, ptr %pointers, ptr %caller) nounwind {
entry:
  %job = load ptr, ptr %pointers
  %kernel = load ptr, ptr %job
  %tasks_field = getelementptr i64, ptr %job, i64 1
  %tasks = load i64, ptr %tasks_field
  %table = getelementptr i64, ptr %job, i64 2
  %buffers = getelementptr ptr, ptr %pointers, i64 1
  %has_pool_field = getelementptr %Caller, ptr %caller, i64 0, i32 1
  %allowed_field = getelementptr %Caller, ptr %caller, i64 0, i32 2
  %scratch_field = getelementptr %Caller, ptr %caller, i64 0, i32 3
  %scratch = load ptr, ptr %scratch_field
  %single = icmp eq i64 %tasks, 1
  br i1 %single, label %serial, label %long
long:
  %state = load ptr, ptr %caller
  %has_gil = icmp eq ptr %state, null
  br i1 %has_gil, label %ask, label %choose
ask:
  ; The GIL guards `started` and `busy`. A second Python thread runs its kernel by itself.
  %started_field = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %busy_field = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %all = load i64, ptr %pool
  %stored = call ptr @PyThread_tss_get(ptr @limit_key)
  %limit = ptrtoint ptr %stored to i64
  %unlimited = icmp eq i64 %limit, 0
  %threads = select i1 %unlimited, i64 %all, i64 %limit
  store i64 %threads, ptr %allowed_field
  %busy = load i64, ptr %busy_field
  %several = icmp sgt i64 %threads, 1
  %idle = icmp eq i64 %busy, 0
  %available = and i1 %several, %idle
  br i1 %available, label %reserve, label %release
reserve:
  store i64 1, ptr %busy_field
  store i1 1, ptr %has_pool_field
  %started = load i64, ptr %started_field
  %running = icmp eq i64 %started, 1
  br i1 %running, label %release, label %first_use
first_use:
  store i64 1, ptr %started_field
  call void @start(ptr %pool)
  br label %release
release:
  %saved = call ptr @PyEval_SaveThread()
  store ptr %saved, ptr %caller
  br label %choose
choose:
  %has_pool = load i1, ptr %has_pool_field
  br i1 %has_pool, label %parallel, label %serial
serial:
  %serial_status = call i64 @alone(ptr %kernel, ptr %table, ptr %buffers, i64 %tasks, ptr %scratch)
  ret i64 %serial_status
parallel:
  %allowed = load i64, ptr %allowed_field
  %parallel_status = call i64 @share(
    ptr %pool, i64 %allowed, ptr %kernel, ptr %table, ptr %buffers, i64 %tasks, ptr %scratch
  )
  ret i64 %parallel_status
}

; Returns room for `count` pointers, which is `few` if they fit there, or null if there is no memory.
define internal ptr @enter(ptr %caller, ptr %few, i64 %count) nounwind {
entry:
  %scratch = call ptr @borrow_scratch()
  %fields = insertvalue %Caller zeroinitializer, ptr %scratch, 3
  store %Caller %fields, ptr %caller
  %no_scratch = icmp eq ptr %scratch, null
  br i1 %no_scratch, label %done, label %measure
measure:
  %fit = icmp sle i64 %count, 256
  br i1 %fit, label %done, label %allocate
allocate:
  %bytes = mul i64 %count, 8
  %many = call ptr @PyMem_Malloc(i64 %bytes)
  %many_field = getelementptr %Caller, ptr %caller, i64 0, i32 4
  store ptr %many, ptr %many_field
  %no_room = icmp eq ptr %many, null
  br i1 %no_room, label %fail, label %done
fail:
  call void @return_scratch(ptr %scratch)
  br label %done
done:
  %room = phi ptr [null, %entry], [%few, %measure], [%many, %allocate], [null, %fail]
  ret ptr %room
}

define internal ptr @leave(ptr %pool, ptr %caller, i64 %status) nounwind {
entry:
  %state = load ptr, ptr %caller
  %has_gil = icmp eq ptr %state, null
  br i1 %has_gil, label %done, label %restore
restore:
  call void @PyEval_RestoreThread(ptr %state)
  %has_pool_field = getelementptr %Caller, ptr %caller, i64 0, i32 1
  %has_pool = load i1, ptr %has_pool_field
  br i1 %has_pool, label %give_back, label %done
give_back:
  %busy_field = getelementptr %Pool, ptr %pool, i64 0, i32 2
  store i64 0, ptr %busy_field
  br label %done
done:
  %scratch_field = getelementptr %Caller, ptr %caller, i64 0, i32 3
  %scratch = load ptr, ptr %scratch_field
  call void @return_scratch(ptr %scratch)
  %many_field = getelementptr %Caller, ptr %caller, i64 0, i32 4
  %many = load ptr, ptr %many_field
  call void @PyMem_Free(ptr %many)
  %result = call ptr @PyBool_FromLong(i64 %status)
  ret ptr %result
}

define internal void @unwrap(ptr %arguments, i64 %count, ptr %pointers) nounwind {
entry:
  br label %next
next:
  %n = phi i64 [0, %entry], [%n1, %next]
  %data = call ptr @nth_data(ptr %arguments, i64 %n)
  %pointer = getelementptr ptr, ptr %pointers, i64 %n
  store ptr %data, ptr %pointer
  %n1 = add i64 %n, 1
  %more = icmp slt i64 %n1, %count
  br i1 %more, label %next, label %done
done:
  ret void
}

; launch(job, *arrays), by METH_FASTCALL. Returns whether the kernel gave up.
define ptr @launch(ptr %self, ptr %arguments, i64 %count) nounwind {
  %caller = alloca %Caller
  %few = alloca [256 x ptr]
  %pointers = call ptr @enter(ptr %caller, ptr %few, i64 %count)
  %entered = icmp ne ptr %pointers, null
  br i1 %entered, label %run, label %fail
fail:
  %error = call ptr @PyErr_NoMemory()
  ret ptr %error
run:
  call void @unwrap(ptr %arguments, i64 %count, ptr %pointers)
  %pool = call ptr @data(ptr %self)
  %status = call i64 @execute(ptr %pool, ptr %pointers, ptr %caller)
  %result = call ptr @leave(ptr %pool, ptr %caller, i64 %status)
  ret ptr %result
}

; launch_batch(script, offsets, *arrays), which stops at a kernel that gives up. The script has the
; number of launches and the most pointers of any. Then each launch has its number of pointers, and
; for each of those a place in `arrays` and one in `offsets`. Its first pointer is to its job.
define ptr @launch_batch(ptr %self, ptr %arguments, i64 %count) nounwind {
entry:
  %caller = alloca %Caller
  %few = alloca [256 x ptr]
  %pool = call ptr @data(ptr %self)
  %script = call ptr @nth_data(ptr %arguments, i64 0)
  %offsets = call ptr @nth_data(ptr %arguments, i64 1)
  %arrays = getelementptr ptr, ptr %arguments, i64 2
  %launches = load i64, ptr %script
  %widest_field = getelementptr i64, ptr %script, i64 1
  %widest = load i64, ptr %widest_field
  %first = getelementptr i64, ptr %script, i64 2
  %pointers = call ptr @enter(ptr %caller, ptr %few, i64 %widest)
  %entered = icmp ne ptr %pointers, null
  br i1 %entered, label %next, label %fail
fail:
  %error = call ptr @PyErr_NoMemory()
  ret ptr %error
next:
  %number = phi i64 [0, %entry], [%number1, %run]
  %line = phi ptr [%first, %entry], [%pair1, %run]
  %width = load i64, ptr %line
  %pairs = getelementptr i64, ptr %line, i64 1
  br label %point
point:
  %n = phi i64 [0, %next], [%n1, %point]
  %pair = phi ptr [%pairs, %next], [%pair1, %point]
  %second = getelementptr i64, ptr %pair, i64 1
  %array_place = load i64, ptr %pair
  %offset_place = load i64, ptr %second
  %offset_field = getelementptr i64, ptr %offsets, i64 %offset_place
  %array = call ptr @nth_data(ptr %arrays, i64 %array_place)
  %offset = load i64, ptr %offset_field
  %address = getelementptr i8, ptr %array, i64 %offset
  %pointer = getelementptr ptr, ptr %pointers, i64 %n
  store ptr %address, ptr %pointer
  %pair1 = getelementptr i64, ptr %pair, i64 2
  %n1 = add i64 %n, 1
  %wider = icmp slt i64 %n1, %width
  br i1 %wider, label %point, label %run
run:
  %status = call i64 @execute(ptr %pool, ptr %pointers, ptr %caller)
  %number1 = add i64 %number, 1
  %fine = icmp eq i64 %status, 0
  %left = icmp slt i64 %number1, %launches
  %more = and i1 %fine, %left
  br i1 %more, label %next, label %done
done:
  %result = call ptr @leave(ptr %pool, ptr %caller, i64 %status)
  ret ptr %result
}
