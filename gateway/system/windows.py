"""The calls into Windows that Python does not offer. Import this only there."""

import sys

if sys.platform == "win32":
    import ctypes
    import os
    import subprocess
    import time
    import winreg
    from collections.abc import Callable, Iterator, Mapping
    from contextlib import contextmanager, suppress
    from ctypes import wintypes
    from functools import cache, partial
    from pathlib import Path
    from typing import Any

    import pywintypes
    import win32api
    import win32con
    import win32event
    import win32file
    import win32job
    import win32process
    import win32security

    CREATE_SUSPENDED = win32con.CREATE_SUSPENDED
    KILL_ON_CLOSE = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    UNICODE_ENVIRONMENT, EXTENDED_STARTUP_INFO, PARENT_PROCESS = 0x400, 0x80000, 0x20000
    DACL = win32security.DACL_SECURITY_INFORMATION
    # Windows ends a process 5 seconds after its console closes, whatever it does.
    CLOSE_SECONDS = 5
    IS_WINE = hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

    def is_held_open(path: Path) -> bool:
        """Whether another program keeps a file from being replaced. An antivirus lets go in a moment."""
        everyone = win32con.FILE_SHARE_READ | win32con.FILE_SHARE_WRITE | win32con.FILE_SHARE_DELETE
        for pause in (0.05, 0.3, 0):
            try:
                win32file.CreateFile(
                    str(path), win32con.DELETE, everyone, None, win32con.OPEN_EXISTING, 0, None
                ).Close()
                return False
            except pywintypes.error:
                time.sleep(pause)
        return True

    def saved_path() -> list[str]:
        """The PATH that a new terminal would get. Installers change it, and running programs keep the old."""
        keys = (
            (winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment"),
            (winreg.HKEY_CURRENT_USER, "Environment"),
        )
        folders = []
        for hive, name in keys:
            with suppress(OSError), winreg.OpenKey(hive, name) as key:
                folders += winreg.ExpandEnvironmentStrings(str(winreg.QueryValueEx(key, "Path")[0])).split(
                    ";"
                )
        return folders

    @contextmanager
    def _as_os_error() -> Iterator[None]:
        """pywin32's own error is not an `OSError`, which is what callers catch."""
        try:
            yield
        except pywintypes.error as error:
            raise ctypes.WinError(error.winerror) from error

    class Job:
        """Processes that end, with their descendants, when this is closed or its owner is killed."""

        @_as_os_error()
        def __init__(self, flags: int = KILL_ON_CLOSE) -> None:
            # Detached, or Python would close it when it drops the object, and so end the processes.
            self._handle: int | None = win32job.CreateJobObject(None, "").Detach()
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(self._handle, kind)
            limits["BasicLimitInformation"]["LimitFlags"] = flags
            win32job.SetInformationJobObject(self._handle, kind, limits)

        @_as_os_error()
        def add(self, pid: int) -> None:
            rights = win32con.PROCESS_TERMINATE | win32con.PROCESS_SET_QUOTA
            win32job.AssignProcessToJobObject(self._handle, win32api.OpenProcess(rights, False, pid))

        def close(self) -> None:
            if handle := self._handle:
                self._handle = None
                win32api.CloseHandle(handle)

    @cache
    def tie_children() -> None:
        """From now on, a child ends with this process, unless it is started with leave to break away."""
        Job(KILL_ON_CLOSE | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK).add(os.getpid())

    class _StartupInfo(ctypes.Structure):
        """STARTUPINFOEXW, of which only the first and the last field are used."""

        _fields_ = (
            ("size", wintypes.DWORD),
            ("texts", wintypes.LPVOID * 3),
            ("window", wintypes.DWORD * 9),
            ("handles", wintypes.LPVOID * 4),
            ("attributes", wintypes.LPVOID),
        )

    class Detached:
        """A hidden process that the end of this one's job leaves running.

        Codex puts its servers in a job that forbids leaving. A new process takes the jobs of the parent
        that it is given, so it is then given one further up, such as the client itself.
        """

        @_as_os_error()
        def __init__(self, command: list[str], env: Mapping[str, str], cwd: Path) -> None:
            import psutil

            self.returncode: int | None = None
            start = partial(_start_suspended, subprocess.list2cmdline(command), env, cwd)
            try:
                self._process, thread = start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
            except PermissionError:
                self._process, thread = start(0)
            for parent in psutil.Process().parents() if self.is_in_a_job() else ():
                with suppress(OSError, pywintypes.error):
                    # It would also take that parent's account.
                    if self.is_in_a_job() and user_sid(parent.pid) == user_sid():
                        freer = start(subprocess.CREATE_BREAKAWAY_FROM_JOB, parent.pid)
                        self.kill()
                        self._process, thread = freer
            win32process.ResumeThread(thread)

        def is_in_a_job(self) -> bool:
            return bool(win32job.IsProcessInJob(self._process, None))

        def wait(self) -> None:
            win32event.WaitForSingleObject(self._process, win32event.INFINITE)
            self.returncode = win32process.GetExitCodeProcess(self._process)

        def kill(self) -> None:
            with suppress(pywintypes.error):
                win32process.TerminateProcess(self._process, 1)

    def _start_suspended(
        line: str, env: Mapping[str, str], cwd: Path, flags: int, parent: int | None = None
    ) -> tuple[Any, Any]:
        """The handles of a process and of its thread. Neither Python nor pywin32 can name a parent."""
        kernel, size = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.c_size_t

        def check(succeeded: int) -> None:
            if not succeeded:
                raise ctypes.WinError(ctypes.get_last_error())

        attributes = ctypes.create_string_buffer(256)
        check(kernel.InitializeProcThreadAttributeList(attributes, 1, 0, ctypes.byref(size(len(attributes)))))
        if parent:
            opened = win32api.OpenProcess(win32con.PROCESS_CREATE_PROCESS, False, parent)
            handle = wintypes.HANDLE(int(opened))
            value = (size(PARENT_PROCESS), ctypes.byref(handle), size(ctypes.sizeof(handle)))
            check(kernel.UpdateProcThreadAttribute(attributes, 0, *value, None, None))
        startup = _StartupInfo(size=ctypes.sizeof(_StartupInfo), attributes=ctypes.addressof(attributes))
        block = ctypes.create_unicode_buffer("".join(f"{name}={env[name]}\0" for name in sorted(env)))
        # A hidden console, not none: each console program below would then open a window.
        flags |= CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW | UNICODE_ENVIRONMENT | EXTENDED_STARTUP_INFO
        words, made = ctypes.create_unicode_buffer(line), (wintypes.HANDLE * 4)()
        check(
            kernel.CreateProcessW(
                None, words, None, None, 0, flags, block, str(cwd), ctypes.byref(startup), made
            )
        )
        return pywintypes.HANDLE(made[0]), pywintypes.HANDLE(made[1])

    @_as_os_error()
    def user_sid(pid: int | None = None) -> str:
        process = win32api.OpenProcess(win32con.PROCESS_QUERY_INFORMATION, False, pid or os.getpid())
        token = win32security.OpenProcessToken(process, win32security.TOKEN_QUERY)
        user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
        return str(win32security.ConvertSidToStringSid(user))

    @_as_os_error()
    def access_list(path: Path) -> str:
        """Who may use a file or folder, in SDDL."""
        descriptor = win32security.GetNamedSecurityInfo(str(path), win32security.SE_FILE_OBJECT, DACL)
        return str(
            win32security.ConvertSecurityDescriptorToStringSecurityDescriptor(
                descriptor, win32security.SDDL_REVISION_1, DACL
            )
        )

    @_as_os_error()
    def restrict_to_user(folder: Path) -> None:
        """Leave a folder, and all that it holds now or later, to the user and to Windows itself."""
        entries = f"(A;OICI;FA;;;SY)(A;OICI;FA;;;{user_sid()})"
        # Setting the list walks the whole folder.
        if access_list(folder) in (f"D:P{entries}", f"D:PAI{entries}"):
            return
        wanted = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            f"D:P{entries}", win32security.SDDL_REVISION_1
        ).GetSecurityDescriptorDacl()
        parts = DACL | win32security.PROTECTED_DACL_SECURITY_INFORMATION
        win32security.SetNamedSecurityInfo(
            str(folder), win32security.SE_FILE_OBJECT, parts, None, None, wanted, None
        )

    @_as_os_error()
    def on_console_close(stop: Callable[[], object]) -> None:
        """Call `stop` from another thread when the window closes, and use the time that Windows allows."""

        def handle(event: int) -> bool:
            if event < win32con.CTRL_CLOSE_EVENT:
                return False  # Ctrl-C and Ctrl-Break go on to Python's signals.
            stop()
            time.sleep(CLOSE_SECONDS)  # The process ends as soon as this returns.
            return True

        win32api.SetConsoleCtrlHandler(handle, True)
