; Unpacks a version, then leaves the rest to ecluse.setup.windows_install.
; Takes VERSION, FILES, COMPRESSOR, OUTPUT, and the catalog's DAMAGED_en and DAMAGED_fr.

Target amd64-unicode
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor ${COMPRESSOR}
Name "Écluse"
BrandingText "Écluse ${VERSION}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Ecluse"

!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh

!define REGISTERED "Software\Microsoft\Windows\CurrentVersion\Uninstall\Ecluse"
; With these exit codes, the step has said why itself.
!define REFUSED 2
!define FAILED 3
!define MUI_ICON ecluse.ico
!define MUI_UNICON ecluse.ico
!define MUI_FINISHPAGE_RUN "$INSTDIR\bin\ecluse-projects.exe"

!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English
!insertmacro MUI_LANGUAGE French
LangString DAMAGED ${LANG_ENGLISH} "${DAMAGED_en}"
LangString DAMAGED ${LANG_FRENCH} "${DAMAGED_fr}"

; Two at once would remove each other's version.
!macro Alone
  System::Call 'kernel32::CreateMutexW(p 0, i 0, w "EcluseInstaller") p .r0 ?e'
  Pop $0
  ${If} $0 = 183
    Abort
  ${EndIf}
!macroend

; Leaves its exit code in $1.
!macro Step python name
  StrCpy $1 shown
  ${If} ${Silent}
    StrCpy $1 silent
  ${EndIf}
  SetOutPath $PROFILE
  nsExec::ExecToLog '"${python}" -m ecluse.setup.windows_install ${name} $1'
  Pop $1
  ${If} $1 != 0
  ${AndIf} $1 != ${REFUSED}
  ${AndIf} $1 != ${FAILED}
    MessageBox MB_ICONSTOP $(DAMAGED) /SD IDOK
  ${EndIf}
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000
!macroend

Function .onInit
  !insertmacro Alone
FunctionEnd

Function un.onInit
  !insertmacro Alone
FunctionEnd

Section
  CreateDirectory "$INSTDIR\versions"
  GetTempFileName $0 "$INSTDIR\versions"
  Delete $0
  StrCpy $0 $0 -4
  SetOutPath $0
  ; A file that is skipped would leave a version that starts, and fails later.
  AllowSkipFiles off
  File /r "${FILES}/*"
  SetOutPath $INSTDIR
  File ecluse.ico
  WriteUninstaller "$INSTDIR\ecluse-uninstall.exe"
  !insertmacro Step "$0\python.exe" install
  ${If} $1 == ${REFUSED}
    RMDir /r $0
  ${EndIf}
  ${If} $1 != 0
    SetErrorLevel 2
    Abort
  ${EndIf}
  CreateShortcut "$SMPROGRAMS\Écluse.lnk" "$INSTDIR\bin\ecluse-projects.exe" "" "$INSTDIR\ecluse.ico"
SectionEnd

Section Uninstall
  ReadRegStr $0 HKCU "${REGISTERED}" Python
  !insertmacro Step $0 uninstall
  ${If} $1 != 0
    SetErrorLevel 2
    Abort
  ${EndIf}
  Delete "$SMPROGRAMS\Écluse.lnk"
  RMDir /r "$INSTDIR\bin"
  RMDir /r "$INSTDIR\uv"
  RMDir /r "$INSTDIR\versions"
  Delete "$INSTDIR\ecluse.ico"
  Delete "$INSTDIR\ecluse-uninstall.exe"
  RMDir $INSTDIR
  DeleteRegKey HKCU "${REGISTERED}"
SectionEnd
