R=/d # c
export X="${Y:-$R/a b}"'$c'
if [ -d $(pwd) ]; then Z=`a`; fi
python t.py --n $X \
  "$@"
