// Stable sorts of one row. An item stands for an element: it is its index, or its key and its index
// in one number. No comparator, however inconsistent, can make these leave their buffers.
!buffer = memref<?x!item>

func.func private @item(%index: index) -> !item
func.func private @precedes(%x: !item, %y: !item) -> i1
func.func private @emit(%rank: index, %x: !item)

// Merges the runs [%low, %middle) and [%middle, %high) into one at %to. It has no branch to predict.
func.func @merge(%s: !buffer, %low: index, %middle: index, %high: index, %to: index) {
  %c1 = arith.constant 1 : index
  %last = arith.subi %high, %c1 : index
  %count = arith.subi %high, %low : index
  %end = arith.addi %to, %count : index
  scf.for %k = %to to %end step %c1 iter_args(%i = %low, %j = %middle) -> (index, index) {
    %j_inside = arith.minui %j, %last : index
    %left = memref.load %s[%i] : !buffer
    %right = memref.load %s[%j_inside] : !buffer
    %right_is_first = func.call @precedes(%right, %left) : (!item, !item) -> i1
    %left_is_spent = arith.cmpi eq, %i, %middle : index
    %right_remains = arith.cmpi ne, %j, %high : index
    %wins = arith.andi %right_is_first, %right_remains : i1
    %takes_right = arith.ori %wins, %left_is_spent : i1
    %taken = arith.select %takes_right, %right, %left : !item
    memref.store %taken, %s[%k] : !buffer
    %right_step = arith.index_castui %takes_right : i1 to index
    %left_step = arith.subi %c1, %right_step : index
    %next_i = arith.addi %i, %left_step : index
    %next_j = arith.addi %j, %right_step : index
    scf.yield %next_i, %next_j : index, index
  }
  return
}

// Sorts the first %count items, passing them to and from %spare. Gives where they end up.
func.func @merge_sort(%s: !buffer, %count: index, %spare: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sorted:2 = scf.while (%run = %c1, %from = %c0) : (index, index) -> (index, index) {
    %more = arith.cmpi ult, %run, %count : index
    scf.condition(%more) %run, %from : index, index
  } do {
  ^bb0(%run: index, %from: index):
    %to = arith.subi %spare, %from : index
    %pair = arith.addi %run, %run : index
    %end = arith.addi %from, %count : index
    scf.for %first = %c0 to %count step %pair {
      %low = arith.addi %from, %first : index
      %after_run = arith.addi %low, %run : index
      %after_pair = arith.addi %low, %pair : index
      %middle = arith.minui %after_run, %end : index
      %high = arith.minui %after_pair, %end : index
      %place = arith.addi %to, %first : index
      func.call @merge(%s, %low, %middle, %high, %place) : (!buffer, index, index, index, index) -> ()
    }
    scf.yield %pair, %to : index, index
  }
  return %sorted#1 : index
}

// Adds to %held items those from %next on that precede %bar, until there are %capacity.
func.func @collect(%s: !buffer, %held: index, %capacity: index, %next: index, %n: index, %bar: !item)
    -> (index, index) {
  %c1 = arith.constant 1 : index
  %r:2 = scf.while (%count = %held, %i = %next) : (index, index) -> (index, index) {
    %has_room = arith.cmpi ult, %count, %capacity : index
    %has_more = arith.cmpi ult, %i, %n : index
    %goes_on = arith.andi %has_room, %has_more : i1
    scf.condition(%goes_on) %count, %i : index, index
  } do {
  ^bb0(%count: index, %i: index):
    %x = func.call @item(%i) : (index) -> !item
    %qualifies = func.call @precedes(%x, %bar) : (!item, !item) -> i1
    %next_count = scf.if %qualifies -> index {
      memref.store %x, %s[%count] : !buffer
      %more = arith.addi %count, %c1 : index
      scf.yield %more : index
    } else {
      scf.yield %count : index
    }
    %next_i = arith.addi %i, %c1 : index
    scf.yield %next_count, %next_i : index, index
  }
  return %r#0, %r#1 : index, index
}

func.func @fill(%s: !buffer, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %count step %c1 {
    %x = func.call @item(%i) : (index) -> !item
    memref.store %x, %s[%i] : !buffer
  }
  return
}

func.func @emit_all(%s: !buffer, %from: index, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %rank = %c0 to %count step %c1 {
    %place = arith.addi %from, %rank : index
    %x = memref.load %s[%place] : !buffer
    func.call @emit(%rank, %x) : (index, !item) -> ()
  }
  return
}

// %s has room for twice %n items.
func.func @sort_by_merging(%s: !buffer, %n: index) {
  func.call @fill(%s, %n) : (!buffer, index) -> ()
  %from = func.call @merge_sort(%s, %n, %n) : (!buffer, index, index) -> index
  func.call @emit_all(%s, %from, %n) : (!buffer, index, index) -> ()
  return
}

// The first %k of %n, in O(n log k). Whenever %capacity items are held they are sorted and cut to %k,
// and the last of those is the bar for the rest. %s has room for twice %capacity, which is above %k.
func.func @select_first(%s: !buffer, %n: index, %k: index, %capacity: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = arith.subi %k, %c1 : index
  %wants_any = arith.cmpi ne, %k, %c0 : index
  func.call @fill(%s, %k) : (!buffer, index) -> ()
  scf.while (%count = %k, %next = %k) : (index, index) -> index {
    %from = func.call @merge_sort(%s, %count, %capacity) : (!buffer, index, index) -> index
    scf.for %i = %c0 to %k step %c1 {
      %place = arith.addi %from, %i : index
      %x = memref.load %s[%place] : !buffer
      memref.store %x, %s[%i] : !buffer
    }
    %has_more = arith.cmpi ult, %next, %n : index
    %goes_on = arith.andi %has_more, %wants_any : i1
    scf.condition(%goes_on) %next : index
  } do {
  ^bb0(%next: index):
    %bar = memref.load %s[%last] : !buffer
    %r:2 = func.call @collect(%s, %k, %capacity, %next, %n, %bar)
        : (!buffer, index, index, index, index, !item) -> (index, index)
    scf.yield %r#0, %r#1 : index, index
  }
  func.call @emit_all(%s, %c0, %k) : (!buffer, index, index) -> ()
  return
}

// Puts %x among the %count sorted items, over the place that follows them.
func.func @insert(%s: !buffer, %count: index, %x: !item) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%carried = %x) -> !item {
    %held = memref.load %s[%i] : !buffer
    %displaces = func.call @precedes(%x, %held) : (!item, !item) -> i1
    %stays = arith.select %displaces, %carried, %held : !item
    %moves = arith.select %displaces, %held, %carried : !item
    memref.store %stays, %s[%i] : !buffer
    scf.yield %moves : !item
  }
  memref.store %last, %s[%count] : !buffer
  return
}

// The first %k of %n, where %k is at least 1 and so few that inserting beats merging. Most blocks of
// items have none that precedes the last held, which a loop that vectorizes finds out.
func.func @select_by_inserting(%s: !buffer, %n: index, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %block = arith.constant 32 : index
  %false = arith.constant false
  %last = arith.subi %k, %c1 : index
  scf.for %i = %c0 to %k step %c1 {
    %x = func.call @item(%i) : (index) -> !item
    func.call @insert(%s, %i, %x) : (!buffer, index, !item) -> ()
  }
  scf.for %first = %k to %n step %block {
    %next = arith.addi %first, %block : index
    %end = arith.minui %next, %n : index
    %is_whole = arith.cmpi eq, %end, %next : index
    %bar = memref.load %s[%last] : !buffer
    %is_worth = scf.if %is_whole -> i1 {
      %any = scf.for %j = %c0 to %block step %c1 iter_args(%found = %false) -> i1 {
        %i = arith.addi %first, %j : index
        %x = func.call @item(%i) : (index) -> !item
        %qualifies = func.call @precedes(%x, %bar) : (!item, !item) -> i1
        %either = arith.ori %found, %qualifies : i1
        scf.yield %either : i1
      }
      scf.yield %any : i1
    } else {
      %true = arith.constant true
      scf.yield %true : i1
    }
    scf.if %is_worth {
      scf.for %i = %first to %end step %c1 {
        %x = func.call @item(%i) : (index) -> !item
        %least = memref.load %s[%last] : !buffer
        %qualifies = func.call @precedes(%x, %least) : (!item, !item) -> i1
        scf.if %qualifies {
          func.call @insert(%s, %last, %x) : (!buffer, index, !item) -> ()
        }
      }
    }
  }
  func.call @emit_all(%s, %c0, %k) : (!buffer, index, index) -> ()
  return
}

// One of the four bytes of the key, which is the upper half of the item.
func.func @digit(%x: !item, %pass: index) -> index {
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %c255 = arith.constant 255 : index
  %bits = arith.index_castui %x : !item to index
  %within_key = arith.muli %pass, %c8 : index
  %shift = arith.addi %within_key, %c32 : index
  %shifted = arith.shrui %bits, %shift : index
  %digit = arith.andi %shifted, %c255 : index
  return %digit : index
}

// Gives the number of such digits that came before.
func.func @count(%counts: memref<4x256xi32>, %x: !item, %pass: index) -> index {
  %one = arith.constant 1 : i32
  %digit = func.call @digit(%x, %pass) : (!item, index) -> index
  %before = memref.load %counts[%pass, %digit] : memref<4x256xi32>
  %after = arith.addi %before, %one : i32
  memref.store %after, %counts[%pass, %digit] : memref<4x256xi32>
  %r = arith.index_castui %before : i32 to index
  return %r : index
}

// A radix sort, least digit first, for items that hold their keys. %s has room for twice %n.
func.func @sort_by_digits(%s: !buffer, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0 : i32
  %counts = memref.alloc() : memref<4x256xi32>
  scf.for %pass = %c0 to %c4 step %c1 {
    scf.for %digit = %c0 to %c256 step %c1 {
      memref.store %zero, %counts[%pass, %digit] : memref<4x256xi32>
    }
  }
  scf.for %i = %c0 to %n step %c1 {
    %x = func.call @item(%i) : (index) -> !item
    memref.store %x, %s[%i] : !buffer
    scf.for %pass = %c0 to %c4 step %c1 {
      func.call @count(%counts, %x, %pass) : (memref<4x256xi32>, !item, index) -> index
    }
  }
  scf.for %pass = %c0 to %c4 step %c1 iter_args(%from = %c0) -> index {
    scf.for %digit = %c0 to %c256 step %c1 iter_args(%lesser = %zero) -> i32 {
      %equal = memref.load %counts[%pass, %digit] : memref<4x256xi32>
      memref.store %lesser, %counts[%pass, %digit] : memref<4x256xi32>
      %sum = arith.addi %lesser, %equal : i32
      scf.yield %sum : i32
    }
    %to = arith.subi %n, %from : index
    %end = arith.addi %from, %n : index
    scf.for %i = %from to %end step %c1 {
      %x = memref.load %s[%i] : !buffer
      %rank = func.call @count(%counts, %x, %pass) : (memref<4x256xi32>, !item, index) -> index
      %place = arith.addi %to, %rank : index
      memref.store %x, %s[%place] : !buffer
    }
    scf.yield %to : index
  }
  func.call @emit_all(%s, %c0, %n) : (!buffer, index, index) -> ()
  return
}
