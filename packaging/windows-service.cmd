@echo off
rem Installs saltern.exe, which lies beside this file, as a service. Run it as an administrator.
rem   sc control saltern paramchange    reloads the config
rem   sc stop saltern                   drains and stops
rem   sc delete saltern                 removes the service
set "ROOT=%ProgramData%\Salt Project\Salt"

rem The config decides what runs as SYSTEM, and the cache holds results: both are for SYSTEM and administrators.
mkdir "%ROOT%\conf" 2>nul
icacls "%ROOT%" /setowner *S-1-5-32-544 /t /q || exit /b 1
icacls "%ROOT%" /inheritance:r /grant:r *S-1-5-18:(OI)(CI)F *S-1-5-32-544:(OI)(CI)F /q || exit /b 1
rem With a root_dir, the service and its clients agree on the cache and the pipe, whoever they run as.
mkdir "%ROOT%\conf\minion.d" 2>nul
>"%ROOT%\conf\minion.d\00-saltern.conf" echo root_dir: '%ROOT%'

sc create saltern start= auto binPath= "\"%~dp0saltern.exe\" daemon start --service --log-file \"%ROOT%\var\log\saltern.log\"" || exit /b 1
sc failure saltern reset= 3600 actions= restart/5000
sc start saltern
