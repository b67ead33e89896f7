// kdebug's flags, from bsd/sys/kdebug_private.h.
#pragma once

enum {
    KDBG_NOWRAP = 0x2,
    KDBG_WRAPPED = 0x8,
    KDBG_PIDCHECK = 0x10,
    KDBG_MAPINIT = 0x20,
    KDBG_PIDEXCLUDE = 0x40,
    KDBG_LP64 = 0x100,
    KDBG_USERFLAGS = 0xe02,
    KDBG_RANGECHECK = 0x100000,
    KDBG_VALCHECK = 0x200000,
    KDBG_TYPEFILTER_CHECK = 0x400000,
};

enum { EVENTS_PER_STORAGE_UNIT = 2048 };
