program spin;
{$mode objfpc}
type
  TEngine = class
    function Churn(rounds: longint; scale: double): double;
  end;

function TEngine.Churn(rounds: longint; scale: double): double;
var
  i: longint;
begin
  Result := 1;
  for i := 1 to rounds do Result := Result * scale + 1;
end;

begin
  writeln(TEngine.Create.Churn(50000000, 0.5));
end.
